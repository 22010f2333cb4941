from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from skmia._cli import main


@pytest.fixture
def people():
    rng, n = np.random.default_rng(0), 240
    frame = pd.DataFrame(
        {
            "Age": rng.integers(18, 80, n),
            "Net income": rng.normal(3000, 900, n).round(2),
            "City": rng.choice(["Köln", "São Paulo", "Paris, TX"], n),
            "Joined": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(900, size=n), "D"),
        }
    )
    frame["Outcome"] = np.where(frame["Age"] + rng.normal(0, 20, n) > 50, "yes", "no")
    frame.loc[[3, 50], "Net income"] = frame.loc[[7], "City"] = np.nan
    return frame


@pytest.fixture
def skmia(capsys, tmp_path, monkeypatch):
    """Run the command line in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run(line, *more):
        arguments = line.split()
        if arguments[0].startswith("audit"):
            arguments[1:1] = ["--n-models", "6", "--n-jobs", "1", "--fpr", "0.1"]
        status = main([*arguments, *map(str, more)])
        printed = capsys.readouterr()
        return SimpleNamespace(status=status, out=printed.out, err=printed.err)

    return run
