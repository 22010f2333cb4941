"""TabPFN's engines against its stock loop. Use an otherwise idle machine.

    python benchmarks/tabpfn_speed.py [workers] [reuse] [credit] [adult]

workers  on a CPU, with a network that costs next to nothing: one worker against two
reuse    on a CPU, with the tests' checkpoint: the default loop against the stock one
credit   on --device, at v2's published size: the default against the stock loop
adult    the same on 10,000 Adult rows

The weights are made up unless --checkpoint names a file, so nothing is downloaded.
"""

import argparse
import os
import runpy
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import torch
from tabpfn import TabPFNClassifier
from tabpfn.utils import infer_devices

from skmia import ShadowModels
from skmia.datasets import fetch_adult, fetch_german_credit

from common import in_turns

FREE_NETWORK = Path(__file__).with_name("free_network")
FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
save_v2 = runpy.run_path(str(FIXTURES / "v2_checkpoint.py"))["save_v2"]
warnings.filterwarnings("ignore", "Running on CPU")


def stamped(start, model, X, y):
    """A signal: who finished and when, and then the other rows' probabilities."""
    proba = model.predict_proba(X)[2:, 0]
    return np.r_[os.getpid(), time.time() - start, proba]


@dataclass
class Run:
    seconds_each: float  # with the start of workers and holders
    steady_seconds_each: float  # while all the workers were at work
    steady_load: float
    proba: np.ndarray


def run(recipe, data, n_models, read_load, **options):
    start = time.time()
    signal = partial(stamped, start)
    shadows = ShadowModels(
        recipe, n_models=n_models, signal=signal, random_state=0, **options
    )
    with sampling(read_load) as samples:
        signals = shadows.fit_transform(*data).signals
        elapsed = time.time() - start
    pids, times = signals[:2]
    by_worker = [times[pids == pid] for pid in np.unique(pids)]
    first, last = max(map(min, by_worker)), min(map(max, by_worker))
    if last <= first:
        raise SystemExit("Too few models to keep all workers at work: add --scale.")
    # A worker's shadows at the window's edges count for the part that lies inside.
    n_steady = sum(
        np.ptp(np.interp([first, last], np.sort(own), np.arange(len(own))))
        for own in by_worker
    )
    # The window's first sample covers time before it, when the holder was starting.
    loads = [load for when, load in samples if first < when - start <= last][1:]
    return Run(
        elapsed / n_models, (last - first) / n_steady, np.mean(loads), signals[2:]
    )


@contextmanager
def sampling(read):
    samples, done = [], threading.Event()

    def sample():
        while not done.wait(0.25):
            samples.append((time.time(), read()))

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


class HolderLoad:
    """The share of one core that the holder used since the last reading."""

    holder = None

    def __call__(self):
        try:
            if self.holder is None:
                children = psutil.Process().children()
                self.holder = next(c for c in children if "holder" in str(c.cmdline()))
            return self.holder.cpu_percent() / 100
        except (StopIteration, psutil.Error):
            return np.nan


def gpu_load(devices):
    """The share of the driver's last period in which a kernel ran."""
    names = (f"GPU-{torch.cuda.get_device_properties(d).uuid}" for d in devices)
    query = ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"]
    command = ["nvidia-smi", *query, f"--id={','.join(names)}"]

    def read():
        percents = subprocess.run(
            command, capture_output=True, text=True
        ).stdout.split()
        return np.mean([float(p) / 100 for p in percents if p.isdigit()] or [np.nan])

    return read


def workers(arguments, folder):
    sys.path.append(str(FREE_NETWORK))  # which the holder inherits
    free = runpy.run_path(str(FREE_NETWORK / "sitecustomize.py"))["save"](folder)
    recipe = TabPFNClassifier(
        model_path=free, device="cpu", inference_precision=torch.float32
    )
    data = fetch_german_credit(return_X_y=True)
    one, two = (
        run(recipe, data, n * arguments.count(48), HolderLoad(), batch_size=8, n_jobs=n)
        for n in (1, 2)
    )
    sys.path.remove(str(FREE_NETWORK))
    for name, case in {"one worker": one, "two workers": two}.items():
        each = case.steady_seconds_each
        print(
            f"{name}: {each:.3f} s a shadow ({case.seconds_each:.3f} with the start), "
            f"for which the holder works {1000 * case.steady_load * each:.1f} ms"
        )
    ratio = one.steady_seconds_each / two.steady_seconds_each
    print(f"two workers give {ratio:.2f} times one")


def reuse(arguments, _):
    recipe = TabPFNClassifier(
        model_path=arguments.checkpoint or FIXTURES / "tiny-tabpfn-v3.5.ckpt",
        device="cpu",
        inference_precision=torch.float32,
    )
    X, y = fetch_german_credit(return_X_y=True)
    make = partial(ShadowModels, recipe, n_models=arguments.count(6), random_state=0)
    stock = make(batch_size=None)
    cases = {"default": make(), "a tenth of the rows": make(records=range(100))}
    baseline, *times = in_turns(
        *(partial(shadows.fit, X, y) for shadows in (stock, *cases.values()))
    )
    print(f"stock loop: {baseline / stock.n_models:.2f} s a shadow")
    for (name, shadows), elapsed in zip(cases.items(), times, strict=True):
        expected = stock.outputs_.proba[shadows.outputs_.records]
        off = np.abs(shadows.outputs_.proba - expected).max()
        print(f"{name}: {baseline / elapsed:.2f} times as fast; off by {off:.1g}")


def against_stock(name, data, n_stock, n_models, arguments, folder):
    path = arguments.checkpoint or save_v2(folder)
    recipe = TabPFNClassifier(model_path=path, device=arguments.device)
    devices = infer_devices(arguments.device)
    on_gpu = devices[0].type == "cuda"
    read_load = gpu_load(devices) if on_gpu else lambda: np.nan
    options = {} if on_gpu else {"batch_size": 8, "n_jobs": 2}
    n_stock, n_models = arguments.count(n_stock), arguments.count(n_models)
    stock = run(recipe, data, n_stock, read_load, batch_size=None, n_jobs=1)
    ours = run(recipe, data, n_models * len(devices), read_load, **options)
    where = torch.cuda.get_device_name(devices[0]) if on_gpu else "CPU"
    print(f"{name} on {len(devices)} x {where}, with {os.cpu_count()} cores")
    for label, case in {"stock loop": stock, "holders": ours}.items():
        print(
            f"  {label}: {case.steady_seconds_each:.3f} s a shadow"
            + f"; GPU busy {case.steady_load:.0%} of the time" * on_gpu
        )
    each = stock.steady_seconds_each
    print(
        f"  {each / ours.steady_seconds_each:.2f} times as fast, and "
        f"{each / ours.seconds_each:.2f} with the start over {ours.proba.shape[1]} "
        f"shadows; off by {np.abs(ours.proba[:, :n_stock] - stock.proba).max():.1g} "
        "in the device's own precision"
    )


def credit(*context):
    data = fetch_german_credit(return_X_y=True)
    against_stock("German Credit", data, 32, 1024, *context)


def adult(*context):
    data = [part[:10_000] for part in fetch_adult(return_X_y=True)]
    against_stock("10,000 Adult rows", data, 16, 128, *context)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (workers, reuse, credit, adult)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=["workers", "reuse"])
    parser.add_argument("--checkpoint")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--scale", type=float, default=1, help="of the shadows' count")
    arguments = parser.parse_args()
    arguments.count = lambda n: max(4, 2 * round(arguments.scale * n / 2))
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](arguments, folder)
