"""The work after training, in this checkout and in another commit, side by side.

python benchmarks/after_training.py [COMMIT]

Both report on the same 64 forests on 1,000 Adult rows, asked once a record. Times are
processor seconds on one thread, the least of three turns each.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from skmia import ShadowModels

from common import MODELS, adult

ROOT = Path(__file__).parents[1]
STAGES = ("the report, printed", "with its JSON", "with its page")
TIMED = """
import time, numpy as np, matplotlib.figure, skmia, skmia.plotting
outputs = skmia.ModelOutputs(**np.load("run.npz"), paired=True)
start = time.process_time()
report = skmia.AuditReport(outputs)
for work in (report.__repr__, lambda: report.to_json("j"), lambda: report.to_html("h")):
    work()
    print(time.process_time() - start)
print(report.headline.tpr)
"""


def run(code, folder):
    environment = os.environ | {"PYTHONPATH": str(code), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", TIMED]
    printed = subprocess.check_output(command, cwd=folder, env=environment)
    return list(map(float, printed.split()))


def main(commit="74d1e1d"):
    outputs = ShadowModels(MODELS["forest"], random_state=0).fit_transform(*adult(1000))
    with tempfile.TemporaryDirectory() as folder:
        other = Path(folder, "other")
        subprocess.run(["git", "clone", "-q", "--no-checkout", ROOT, other], check=True)
        subprocess.run(["git", "-C", other, "checkout", "-q", commit], check=True)
        names = ("proba", "membership", "labels")
        np.savez(Path(folder, "run.npz"), **{n: getattr(outputs, n) for n in names})
        turns = [[run(code, folder) for code in (other, ROOT)] for _ in range(3)]
    (*before, tpr_before), (*after, tpr_after) = np.min(turns, axis=0)
    for stage, old, new in zip(STAGES, before, after, strict=True):
        print(
            f"{stage}: {old:.2f} s at {commit}, {new:.2f} s here, {new / old:.2f} times"
        )
    print(f"headline TPR: {tpr_before} and {tpr_after}")


if __name__ == "__main__":
    main(*sys.argv[1:])
