"""The real tabpfn package, on a small checkpoint of its architecture."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed
from joblib.externals.loky import get_reusable_executor
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skmia import ShadowModels, TemperatureScaler
from skmia._shadow._design import Design
from skmia.exceptions import ShadowFitError
from tests.recipes import FIXTURES, tiny_tabpfn

torch = pytest.importorskip("torch")
gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def run(estimator, X, y, **options):
    options = {"n_models": 4, "random_state": 0} | options
    return ShadowModels(estimator, **options).fit_transform(X, y)


def test_the_checkpoint_has_learned():
    X, y = load_breast_cancer(return_X_y=True)
    proba = tiny_tabpfn().fit(X[::2], y[::2]).predict_proba(X[1::2])
    assert roc_auc_score(y[1::2], proba[:, 1]) > 0.97


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])
def test_outputs_equal_the_stock_loop(credit, device):
    X, y = credit.data[:200], credit.target[:200]
    outputs = run(tiny_tabpfn(device=device), X, y)
    design = Design(200, 0.5, seed=0)
    for model in range(4):
        rows = design.training_rows(model)
        stock = design.untrained(tiny_tabpfn(device=device), model)
        expected = stock.fit(X.iloc[rows], y.iloc[rows]).predict_proba(X)
        assert_allclose(outputs.proba[:, model], expected, atol=1e-4)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_weights_are_built_once_per_worker(table, n_jobs):
    def uses_of_this_network(model, X, y):
        network = model[-1].estimator_.model_
        network.uses = getattr(network, "uses", 0) + 1
        return np.full(len(y), network.uses)

    # joblib would replace an earlier test's workers midway, once torch has grown them.
    Parallel(2)(delayed(int)() for _ in range(2))
    get_reusable_executor(reuse=True).shutdown()
    recipe = make_pipeline(StandardScaler(), TemperatureScaler(tiny_tabpfn(), cv=2))
    outputs = run(
        recipe, *table, n_models=6, signal=uses_of_this_network, n_jobs=n_jobs
    )
    assert np.count_nonzero(outputs.signals[0] == 1) <= (n_jobs or 1)
    assert "TABPFN_MODEL_CACHE_SIZE" not in os.environ


def test_a_bad_checkpoint_is_one_message_before_any_fit(table, tmp_path):
    path = tmp_path / "broken-v3.5.ckpt"
    path.write_text("not a checkpoint")
    with pytest.raises(ShadowFitError, match="(?s)could not load.*broken.*v2 weights"):
        run(tiny_tabpfn(model_path=str(path)), *table, n_jobs=2)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_batched_prediction_equals_the_plain_loop(credit, device, in_pipeline):
    from skmia._shadow._job import Job

    X, y = credit.data[:201], credit.target[:201]
    recipe = tiny_tabpfn(device=device, n_estimators=2)
    if in_pipeline:
        X, recipe = X.select_dtypes("number"), make_pipeline(StandardScaler(), recipe)
    sizes, together = [], Job._together
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Job, "_together", lambda j, m: sizes.append(len(m)) or together(j, m)
        )
        batched = run(recipe, X, y, n_models=6, batch_size=3, records=range(50))
    assert sizes == [6]
    plain = run(recipe, X, y, n_models=6, batch_size=None)
    assert_allclose(batched.proba, plain.proba[:50], atol=1e-4)


def test_batches_with_unequal_classes_fall_back(table):
    X, y = table[0][:100], np.r_[2, table[1][1:100]]
    batched = run(tiny_tabpfn(), X, y, n_models=8, batch_size=4)
    assert_allclose(
        batched.proba, run(tiny_tabpfn(), X, y, n_models=8).proba, atol=1e-4
    )


@pytest.mark.parametrize("kind", ["cpu", pytest.param("cuda", marks=gpu)])
def test_each_worker_keeps_to_a_device_of_its_own(table, kind):
    if kind == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")

    def whereabouts(model, X, y):
        return np.r_[os.getpid(), np.full(len(y) - 1, int(model.device[-1]))]

    recipe = tiny_tabpfn(device=[f"{kind}:0", f"{kind}:1"])
    pids, devices = run(recipe, *table, n_models=8, signal=whereabouts).signals[:2]
    assert os.getpid() not in pids
    assert (
        len({*zip(pids, devices, strict=True)}) == len(set(pids)) == len(set(devices))
    )


def test_the_reproduction_command_takes_tabpfn(credit, tmp_path):
    script = FIXTURES.parents[1] / "benchmarks" / "reproduce.py"
    options = (
        f"tabpfn german-credit --n-models 6 --n-rows 200 --device cpu --out {tmp_path}"
    )
    checkpoint = ["--checkpoint", tiny_tabpfn().model_path]
    run = subprocess.run(
        [sys.executable, script, *options.split(), *checkpoint],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    folder = tmp_path / "tabpfn-german-credit"
    assert len(list(folder.glob("*.png"))) == 4
    assert pd.read_csv(folder / "tpr.csv")["naive"].between(0, 1).all()
