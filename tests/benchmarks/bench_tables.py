"""Reading and writing tables, beside pandas. pandas is told each file's layout; we work it out."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from refimpl.data import example_path
from refimpl.tables.csv_output import csv_text
from refimpl.tables.read import inspect, read_table
from tests.benchmarks.harness import race


def simulated(count):
    values = np.random.default_rng(0).gamma(2, 150, (count, 10))
    return pd.DataFrame(values, columns=[f"x{j}" for j in range(10)])


def run(*words):
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)


def reading(name, size, path, peer=pd.read_csv, bar=None, **layout):
    return race(name, size, partial(read_table, path), {"pandas": partial(peer, path, **layout)}, bar)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        for count in (200, 2_000, 100_000):
            frame, size, path = simulated(count), f"{count:,} x 10", Path(folder, "table.csv")
            frame.to_csv(path, index=False)
            yield reading("read_table, CSV of 17 digits", size, path, bar=0.4)
            frame.to_csv(path, index=False, float_format="%.18e")
            yield reading("read_table, CSV as numpy.savetxt writes it", size, path, bar=0.4)
            frame.astype(int).to_csv(path, index=False)
            yield reading("read_table, CSV of integers", size, path, bar=0.4)
            frame = frame.round(2)
            frame.mask(frame > 600).to_csv(path, index=False)
            yield reading("read_table, CSV with gaps", size, path, bar=0.4)
            frame.assign(x0=np.resize(["steel", "glass", "none"], count)).to_csv(path, index=False)
            yield reading("read_table, CSV with a category", size, path, bar=0.4)
            frame.assign(x0=[f"M{i}" for i in range(count)]).to_csv(path, index=False)
            yield reading("read_table, CSV with a name for each row", size, path)
            frame.to_csv(path, index=False)
            yield reading("read_table, CSV", size, path, bar=0.4)
            yield race("inspect", size, partial(inspect, path), {"pandas": lambda p=path: pd.read_csv(p).describe()})
            cells = frame.to_numpy().tolist()
            yield race("csv_text", size, partial(csv_text, frame.columns, cells), {"pandas": frame.to_csv}, rounds=1)
            frame = frame.mask(frame > 900).assign(x0=np.resize(["steel", "glass", "none"], count))
            path.write_text("Title\n" + frame.to_csv(index=False, sep=";", decimal=",", na_rep="n/a"))
            yield reading("read_table, decimal commas and gaps", size, path, sep=";", decimal=",", skiprows=1)
        for count in (200, 10_000):
            simulated(count).round(2).to_excel(path := Path(folder, "table.xlsx"), index=False)
            yield reading("read_table, xlsx", f"{count:,} x 10", path, pd.read_excel, engine="calamine")
    path = example_path("concrete")
    script = "import sys, pandas; print(pandas.read_csv(sys.argv[1]).describe())"
    ours = partial(run, "-m", "refimpl", "inspect", path)
    yield race("refimpl inspect", "1,030 x 9", ours, {"pandas": partial(run, "-c", script, path)})
