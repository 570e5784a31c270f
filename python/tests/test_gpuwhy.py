"""Run by e2e/python_test.go, which supplies a simulated driver with two GPUs."""

import contextlib
import io
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import unittest
from pathlib import Path

import gpuwhy

SCENARIO = Path(os.environ["GPUWHY_STANDIN_SCENARIO"])
BUSY = SCENARIO.read_text()
IDLE = BUSY + "busy 0\nmemory_busy 0\ngpm_busy 0\nsm_active 0\ntensor 0\ndram 0\noccupancy 0\npower 70\nreasons 0x1\n"


def play(scenario):
    draft = SCENARIO.with_suffix(".draft")
    draft.write_text(scenario)
    draft.replace(SCENARIO)


def play_until_polled(scenario):
    """Returns at the third poll, as the first one's means reach back into the old scenario."""
    calls = SCENARIO.with_suffix(".calls")
    calls.write_text("")
    play(scenario + "trace\n")
    deadline = time.monotonic() + 60
    while calls.read_text().count("nvmlDeviceGetUtilizationRates") <= 4:  # of two GPUs
        if time.monotonic() > deadline:
            raise TimeoutError("the GPUs are not polled")
        time.sleep(0.02)


def children():
    tasks = Path("/proc/self/task").iterdir()
    return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]


def alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def worker(_):
    with gpuwhy.phase("in a worker"):
        try:
            gpuwhy.stop()
        except RuntimeError:
            return "refused"


class SessionTest(unittest.TestCase):
    def tearDown(self):
        play(BUSY)
        self.assertEqual(children(), [])

    def test_each_phase_gets_its_own_verdict(self):
        gpuwhy.start(interval=0.1)
        for _ in range(2):
            play_until_polled(BUSY)
            with gpuwhy.phase("train"):
                time.sleep(1.5)
            play_until_polled(IDLE)
            with gpuwhy.phase("eval \x1b[2J\U0001f600"):
                time.sleep(1.5)
        with gpuwhy.phase("blink"):
            pass
        result = gpuwhy.stop()

        verdicts = {name: [gpu.bottleneck for gpu in phase.gpus] for name, phase in result.phases.items()}
        self.assertEqual(
            verdicts, {"train": ["compute_bound"] * 2, "eval \x1b[2J\U0001f600": ["idle"] * 2, "blink": ["unknown"] * 2}
        )
        self.assertEqual(result.phases["train"].entries, 2)
        self.assertGreater(result.phases["train"].duration_seconds, 2)
        self.assertEqual(len(result.phases["train"].gpus[0].seconds_by_use), 9)
        self.assertIsNone(result.phases["train"].gpus[0].cause)
        self.assertIn("Phase train", result.text)
        self.assertNotIn("\x1b", result.text)

    def test_the_summary_has_the_readings(self):
        gpuwhy.start(0.125, gpus=[1])
        time.sleep(2)
        result = gpuwhy.stop()
        (gpu,) = result.gpu_summaries
        self.assertEqual(gpu.seconds_by_use, result.report["gpus"][0]["analysis"]["time"])
        self.assertIsNone(gpu.cause)
        self.assertEqual((gpu.gpu_index, gpu.gpu_name), (1, "NVIDIA H100 80GB HBM3"))
        self.assertEqual((gpu.dominant_bottleneck, gpu.dominant_bottleneck_pct), ("compute_bound", 100))
        self.assertEqual((gpu.idle_pct, gpu.throttled_pct, gpu.data_starved_pct), (0, 0, 0))
        self.assertEqual((gpu.peak_temperature, gpu.avg_temperature, gpu.peak_gpu_utilization), (64, 64, 100))
        self.assertAlmostEqual(result.energy_joules / gpu.duration_seconds, 613, delta=100)
        self.assertEqual(result.outlier_warnings, [])

    def test_names_order_and_types_are_nvsonars(self):
        from gpuwhy.session import GPUSummary, SessionResult

        play(BUSY + "busy 51 52 54 every 0.2\n")
        gpuwhy.start(gpus=[1, 0])
        time.sleep(1.2)
        result = gpuwhy.stop()
        self.assertIsInstance(result, SessionResult)
        self.assertEqual([gpu.gpu_index for gpu in result.gpu_summaries], [1, 0])
        self.assertIsInstance(result.gpu_summaries[0], GPUSummary)
        self.assertIsInstance(result.gpu_summaries[0].peak_gpu_utilization, int)
        version = subprocess.check_output([sys.executable, "-m", "gpuwhy", "--version"], text=True)
        self.assertEqual(version, f"gpuwhy {gpuwhy.__version__}\n")

    def test_a_dead_sampler_raises_no_sigpipe(self):
        self.addCleanup(signal.signal, signal.SIGPIPE, signal.signal(signal.SIGPIPE, signal.SIG_DFL))
        gpuwhy.start()
        os.kill(sampler := children()[0], signal.SIGKILL)
        os.waitid(os.P_PID, sampler, os.WEXITED | os.WNOWAIT)
        self.assertRaisesRegex(RuntimeError, "died", gpuwhy.stop)

    def test_an_unread_value_is_none(self):
        play(BUSY + "temperature NOT_SUPPORTED\npower NOT_SUPPORTED\nenergy NOT_SUPPORTED\n")
        gpuwhy.start()
        result = gpuwhy.stop()
        gpu = result.gpu_summaries[0]
        self.assertEqual([gpu.peak_temperature, gpu.peak_power_usage, result.energy_joules], [None] * 3)

    def test_misuse_and_a_failing_driver_raise(self):
        self.assertRaisesRegex(RuntimeError, "no gpuwhy session", gpuwhy.stop)
        self.assertRaisesRegex(RuntimeError, "no GPU 7", gpuwhy.start, gpus=[7])
        self.assertRaises(ValueError, gpuwhy.start, interval=0)
        gpuwhy.start()
        self.assertRaisesRegex(RuntimeError, "already running", gpuwhy.start)
        gpuwhy.stop()
        play("fail * DRIVER_NOT_LOADED\n")
        self.assertRaisesRegex(RuntimeError, "driver", gpuwhy.start)

    def test_monitor_prints_after_an_exception(self):
        with contextlib.redirect_stdout(io.StringIO()) as out, self.assertRaises(KeyError), gpuwhy.monitor() as value:
            self.assertIsNone(value.result)
            raise KeyError
        self.assertIn("GPU 0 (NVIDIA H100 80GB HBM3), and GPU 1 like it", out.getvalue())
        self.assertEqual(value.result.text, out.getvalue())

    def test_a_dead_or_stuck_sampler_does_not_harm_the_script(self):
        for fate in signal.SIGKILL, signal.SIGSTOP:
            with contextlib.redirect_stderr(io.StringIO()) as err, gpuwhy.monitor():
                os.kill(children()[0], fate)
                for _ in range(10_000):
                    with gpuwhy.phase("step"):
                        pass
            self.assertIn("gpuwhy: no summary", err.getvalue())

    def test_threads_lose_no_phase(self):
        @gpuwhy.phase("step")
        def step():
            pass

        step()  # with no session
        gpuwhy.start()
        threads = [threading.Thread(target=lambda: [step() for _ in range(2000)]) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(gpuwhy.stop().phases["step"].entries, 8000)

    def test_steps_are_counted_and_timed(self):
        gpuwhy.step()  # with no session
        with contextlib.redirect_stdout(io.StringIO()), gpuwhy.monitor() as watched:
            for _ in range(20):
                time.sleep(0.01)
                gpuwhy.step(tokens=100)
        steps, metrics = watched.result.steps, watched.result.metrics()
        self.assertEqual((steps.count, steps.samples_per_second), (20, None))
        self.assertGreaterEqual(steps.median_ms, 10)
        self.assertAlmostEqual(steps.tokens_per_second * steps.mean_ms, 100_000, delta=1)
        self.assertEqual(metrics["gpuwhy/steps/mean_ms"], steps.mean_ms)
        self.assertEqual(metrics["gpuwhy/gpu1/peak_temperature"], 64)
        self.assertIn("gpuwhy/gpu0/waiting_seconds", metrics)
        self.assertLessEqual({type(value) for value in metrics.values()}, {int, float})
        gpuwhy.start()
        self.assertIsNone(gpuwhy.stop().steps)

    def test_threads_lose_no_step(self):
        gpuwhy.start()
        threads = [threading.Thread(target=lambda: [gpuwhy.step() for _ in range(50_000)]) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(gpuwhy.stop().steps.count, 200_000)

    def test_a_recording_says_how_the_block_ended(self):
        path = Path("run.csv")
        self.assertRaisesRegex(RuntimeError, "folder", gpuwhy.start, record="missing/run.csv")
        with contextlib.redirect_stdout(io.StringIO()):
            with gpuwhy.monitor(record=path):
                pass
            self.assertIn(",finished,", path.read_text())
            with self.assertRaises(KeyError), gpuwhy.monitor(record=path):
                raise KeyError
            self.assertIn(",failed,", path.read_text())

    def test_forked_workers_leave_the_session_alone(self):
        gpuwhy.start()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            self.assertEqual(pool.map(worker, range(4)), ["refused"] * 4)
            self.assertEqual(gpuwhy.stop().phases, {})

    def test_a_killed_script_leaves_no_process(self):
        # A fork from C runs no handler of Python's, so its child keeps the sampler's input open.
        script = """
import ctypes, gpuwhy, os, sys
gpuwhy.start()
print(open(f"/proc/self/task/{os.getpid()}/children").read(), flush=True)
if ctypes.PyDLL(None).fork():
    os.kill(os.getpid(), 9)
sys.stdin.read()
os._exit(0)
"""
        with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as killed:
            sampler = int(killed.stdout.readline())
            deadline = time.monotonic() + 60
            while alive(sampler) and time.monotonic() < deadline:
                time.sleep(0.05)
            self.assertFalse(alive(sampler))
