"""Whole commands as a user waits for them: wall time and peak memory. The long tables are simulated."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import refimpl
from refimpl.data import example_path
from tests.benchmarks.bench_fit import simulated
from tests.benchmarks.harness import Row

REFIMPL = "-m", "refimpl"

# A child's peak memory is at least that of its parent, so a small process starts the command.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def run(*words, rounds=1):
    """The best wall time of `python WORDS...`, and the peak memory of its largest process in MB."""
    command = [sys.executable, "-c", LAUNCHER, *map(str, words)]
    outputs = [subprocess.run(command, capture_output=True, check=True).stdout for _ in range(rounds)]
    return min(tuple(map(float, output.split())) for output in outputs)


def start_up():
    numpy = run("-c", "import numpy", rounds=10)[0]
    jobs = {"import refimpl": ("-c", "import refimpl"), "refimpl --help": (*REFIMPL, "--help")}
    jobs |= {
        f"from refimpl import {name}": ("-c", f"from refimpl import {name}") for name in ("least_squares", "Network")
    }
    for name, words in jobs.items():
        yield Row(name, "", run(*words, rounds=10)[0], "import numpy", numpy)


def fit(table, target, out, jobs):
    return run(*REFIMPL, "fit", table, "--target", target, "--out", out, "--jobs", jobs)


def scale(folder):
    tables = {"the example": (example_path("concrete"), "strength")}
    for n in 10_000, 100_000:
        simulated(n).to_csv(folder / f"{n}.csv", index=False)
        tables[f"{n:,} x 10"] = folder / f"{n}.csv", "y"
    for size, table in tables.items():
        (one, memory), (two, _) = (fit(*table, folder / str(jobs), jobs) for jobs in (1, 2))
        for name in "model.json", "scores.json":
            assert (folder / "1" / name).read_bytes() == (folder / "2" / name).read_bytes()
        remark = f"the same bytes; one job takes at most {memory:.0f} MB"
        yield Row("refimpl fit --jobs 2", size, two, "--jobs 1", one, remark=remark)
        seconds, memory = run(*REFIMPL, "predict", folder / "1/model.json", table[0])
        yield Row("refimpl predict", size, seconds, remark=f"at most {memory:.0f} MB")


def on_dask():
    from distributed import Client

    table = example_path("slump"), "flow"
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        start = time.perf_counter()
        scores = refimpl.fit(*table, executor=client).scores
        seconds = time.perf_counter() - start
    assert scores == refimpl.fit(*table).scores
    return Row("fit on a Dask client", "103 x 10", seconds, remark="the same scores as one process")


def rows():
    yield from start_up()
    with tempfile.TemporaryDirectory() as folder:
        yield from scale(Path(folder))
    yield on_dask()
