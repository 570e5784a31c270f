"""Profiles a loop that waits for its DataLoader, and writes the trace to the folder that is named."""

import sys
import time

import torch
from torch.profiler import ProfilerActivity, profile, record_function, schedule, tensorboard_trace_handler


class SlowData(torch.utils.data.Dataset):
    def __len__(self):
        return 20

    def __getitem__(self, index):
        time.sleep(0.03)
        return torch.zeros(64)


model = torch.nn.Linear(64, 64)
with profile(
    activities=[ProfilerActivity.CPU],
    schedule=schedule(wait=1, warmup=1, active=8, repeat=1),
    on_trace_ready=tensorboard_trace_handler(sys.argv[1], use_gzip=True),
    with_stack=True,
    record_shapes=True,
) as profiler:
    for batch in torch.utils.data.DataLoader(SlowData(), batch_size=2):
        with record_function('the "forward" pass'):  # PyTorch does not escape the quotes
            loss = model(batch).sum()
        loss.backward()
        profiler.step()
