"""A PyTorch job on the CPU that tells the simulated driver when its "kernels" run."""

import argparse
import mmap
import os
import random
import time
from pathlib import Path

import gpuwhy
import torch
from torch.utils.data import DataLoader, Dataset

parser = argparse.ArgumentParser()
parser.add_argument("--workers", type=int, default=1)
parser.add_argument("--steps", type=int, default=20)
parser.add_argument("--loading", choices=["compute", "sleep", "read"], default="compute")
parser.add_argument("--load-seconds", type=float, default=0.3)
parser.add_argument("--kernel-seconds", type=float, default=0.1)
parser.add_argument("--data", help="a large file for --loading read")
parser.add_argument("--core", type=int, help="run on this core alone")
args = parser.parse_args()

scenario = Path(os.environ["GPUWHY_STANDIN_SCENARIO"])
card = scenario.read_text()


def tell_driver(busy):
    draft = scenario.with_suffix(".draft")
    draft.write_text(f"{card}\nmemory_used 9500\nbusy {busy}\nprocess {os.getpid()} 9000 {busy}\n")
    draft.replace(scenario)


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


def read_past_the_cache(seconds):
    block, end = mmap.mmap(-1, 1 << 22), time.monotonic() + seconds
    file = os.open(args.data, os.O_RDONLY | os.O_DIRECT)
    while time.monotonic() < end:
        os.preadv(file, [block], random.randrange(os.path.getsize(args.data) // len(block)) * len(block))
    os.close(file)


class Batches(Dataset):
    def __len__(self):
        return args.steps

    def __getitem__(self, index):
        {"compute": compute, "sleep": time.sleep, "read": read_past_the_cache}[args.loading](args.load_seconds)
        return torch.randn(32, 64)


def pin(_worker=None):  # in each worker too, as OpenMP undoes it at a fork
    if args.core is not None:
        os.sched_setaffinity(0, {args.core})


pin()
torch.set_num_threads(1)
model = torch.nn.Linear(64, 1)
for batch in DataLoader(Batches(), batch_size=None, num_workers=args.workers, worker_init_fn=pin):
    tell_driver(100)
    done = time.monotonic() + args.kernel_seconds
    model(batch).sum().backward()
    while time.monotonic() < done:  # CUDA's own wait spins too
        pass
    tell_driver(0)
    gpuwhy.step(samples=len(batch))
