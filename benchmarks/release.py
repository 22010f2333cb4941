"""What stripping keeps and hides, and the file that `skmia protect` writes.

python benchmarks/release.py sweep | spare | stripped | protect [TABLE ...]
"""

import contextlib
import hashlib
import io
import json
import pickle
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

import skmia
from skmia._audit import summary_of
from skmia._cli import main
from skmia._inventory import components
from skmia.datasets import fetch_adult, fetch_german_credit

from common import adult, ordinal

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.contents.cases import tpr
from tests.contents.sweep import everything
from tests.stripping import sweep as stripping

MODELS = {
    "LightGBM, 8 leaves": LGBMClassifier(num_leaves=8, verbose=-1, n_jobs=1),
    "XGBoost, depth 3": XGBClassifier(
        max_depth=3, learning_rate=0.1, min_child_weight=5, n_jobs=1
    ),
    "CatBoost, depth 3": CatBoostClassifier(
        iterations=100,
        depth=3,
        learning_rate=0.1,
        verbose=0,
        allow_writing_files=False,
        thread_count=1,
    ),
    "histograms, 5 leaves": HistGradientBoostingClassifier(
        max_leaf_nodes=5, min_samples_leaf=40
    ),
    "extra trees, leaves of 40": ExtraTreesClassifier(
        50, min_samples_leaf=40, random_state=0
    ),
}
# The table, its training rows, and the seeds. The other rows are kept back.
TABLES = {
    "adult-3000": (fetch_adult, 3000, 5),
    "adult-all": (fetch_adult, 32561, 2),
    "credit": (fetch_german_credit, 750, 5),
}


def fitted():
    return {
        n: found for n, make in everything().items() if (found := stripping.fit(make))
    }


def sweep():
    models = fitted()
    same = stripping.survivors(
        [stripping.strip_one(n, *one) for n, one in models.items()]
    )
    print(f"{len(same)} of {len(models)} answer bit for bit without skmia.")
    print("Others:", sorted(models.keys() - {*same}))


def spare():
    """List the arrays that a stripped model still answers the same without."""
    for name, (model, X) in fitted().items():
        model = skmia.strip(model, verbose=0)
        answers, found = joblib.hash(stripping.ask(model, X)), set()
        for state in (
            getattr(node.value, "__dict__", {}) for node in components(model)
        ):
            for key in [
                k
                for k, v in state.items()
                if isinstance(v, np.ndarray) and v.dtype.kind == "f" and v.size > 2
            ]:
                held = state.pop(key)
                with contextlib.suppress(Exception):  # then it is needed
                    found |= (
                        {key}
                        if joblib.hash(stripping.ask(model, X)) == answers
                        else set()
                    )
                state[key] = held
        if found:
            print(name, *sorted(found))


def stripped(n=3000, n_seeds=3):
    X, y = adult(encode=ordinal)

    def measure(model, train, test, rest):
        report = skmia.audit_model(
            model,
            X[train],
            y[train],
            X[test],
            y[test],
            access="model",
            n_models=8,
            probes=(),
            random_state=0,
        )
        figures = summary_of(report).figures
        found = max(figures[a].tpr for a in figures.keys() & {"solved", "stacked"})
        auc = roc_auc_score(y[rest], model.predict_proba(X[rest])[:, 1])
        return {"tpr": found, "unread": summary_of(report).unread_share(), "auc": auc}

    rows = []
    for seed in range(n_seeds):
        split = np.split(np.random.default_rng(seed).permutation(len(y)), [n, 2 * n])
        for name, recipe in MODELS.items():
            model = recipe.fit(X[split[0]], y[split[0]])
            forms = {"whole": measure(model, *split)}
            for step in (None, 0.01, 0.03):
                forms[f"step={step}"] = measure(
                    skmia.strip(model, step=step, verbose=0), *split
                )
            # No attacker can do better by working out where the thresholds were.
            with patch("skmia._families.rounding._is_coarse", lambda _: True):
                forms["step=0.03, unmoved"] = measure(
                    skmia.strip(model, step=0.03, verbose=0), *split
                )
            rows += [
                {"model": name, "form": form, **found} for form, found in forms.items()
            ]
    print(
        pd.DataFrame(rows)
        .groupby(["model", "form"], sort=False)
        .mean()
        .round(4)
        .to_string()
    )


def search_bytes(content, X):
    """Score each row by its rare cells that the file spells out, as text or numbers."""
    scores = np.zeros(len(X))
    for _, column in X.items():
        counts = column.value_counts()
        for value in counts.index[(counts > 0) & (counts <= 8)]:
            forms = [str(value).encode()]
            if not isinstance(value, str):
                forms += [
                    np.array(value, kind).tobytes() for kind in ("<f8", "<f4", "<i8")
                ]
                forms += [np.array(value + 0.5).tobytes()]
            if any(form in content for form in forms if len(form) > 3):
                scores += (column == value).to_numpy() / counts[value]
    return scores


def command(line):
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        return main([*line.split(), "--no-cache", "--n-jobs", "1"])


def protect_once(table, seed, folder):
    fetch, n, _ = TABLES[table]
    X, y = fetch(return_X_y=True)
    frame = X.assign(y=np.unique(y, return_inverse=True)[1]).sample(
        frac=1, random_state=seed
    )
    frame[:n].to_csv(folder / "train.csv", index=False)
    frame[n:][: max(n, 5000)].to_csv(folder / "test.csv", index=False)
    start, limit = time.perf_counter(), "--target y --access model --limit 0.05"
    status = command(f"protect {folder}/train.csv {limit} --seed {seed} --out {folder}")
    if status:
        return {"status": status}
    seconds, content = (
        time.perf_counter() - start,
        (folder / "model.joblib").read_bytes(),
    )
    facts = json.loads((folder / "report.json").read_text())["provenance"]
    assert facts["model_file_sha256"] == hashlib.sha256(content).hexdigest()
    again = command(
        f"audit-model {folder}/model.joblib --trust --train {folder}/train.csv --test "
        f"{folder}/test.csv {limit} --n-models 16 --seed {seed + 100} "
        f"--out {folder}/again"
    )
    X, y = frame.drop(columns="y"), frame["y"]
    peer = LGBMClassifier(verbose=-1, n_jobs=1).fit(X[:n], y[:n])
    ours, theirs = (
        roc_auc_score(y[n:], model.predict_proba(X[n:])[:, 1])
        for model in (joblib.load(folder / "model.joblib"), peer)
    )
    return {
        "winner": facts["estimator"][-26:],
        "auc": ours,
        "lightgbm": theirs,
        "gap": theirs - ours,
        "bytes": tpr(np.arange(len(y)) < n, search_bytes(content, X)),
        # What the same search finds in a file that does hold the rows.
        "control": tpr(
            np.arange(len(y)) < n, search_bytes(pickle.dumps(X[:n].copy()), X)
        ),
        "fresh status": again,
        "fresh tpr": json.loads((folder / "again/report.json").read_text())["headline"][
            "tpr"
        ],
        "seconds": seconds,
    }


def protect(*tables):
    for table in tables or TABLES:
        rows = []
        for seed in range(TABLES[table][2]):
            with TemporaryDirectory() as folder:
                rows.append(protect_once(table, seed, Path(folder)))
        results = pd.DataFrame(rows)
        print(
            table,
            results.round(4).to_string(),
            results.mean(numeric_only=True).round(4).to_dict(),
            sep="\n",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {f.__name__: f for f in (sweep, spare, stripped, protect)}[sys.argv[1]](
        *sys.argv[2:]
    )
