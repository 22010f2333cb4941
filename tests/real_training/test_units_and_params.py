import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from skmia import (
    FunctionClassifier,
    ShadowModels,
    audit,
    audit_model,
    audit_predictions,
)
from skmia._audit import summary_of
from skmia.risk import leakage_by_group

OPTIONS = {"n_models": 6, "fpr": 0.1, "probes": (), "random_state": 0}
PEOPLE = np.array([f"patient-{n // 3:03}" for n in range(300)])
WEIGHTS = 1 + np.arange(300) % 4
TREE = ExtraTreeClassifier(min_samples_leaf=3, random_state=0)


def run(table, n_models=4, reseed=True, cache_dir=None, **more):
    shadows = ShadowModels(
        TREE, n_models=n_models, reseed=reseed, cache_dir=cache_dir, random_state=0
    )
    return shadows.fit(*table, **more).outputs_


def test_one_row_a_unit_gives_the_figure_without_units(table):
    named = audit(TREE, *table, units=[f"p{-n}" for n in range(300)], **OPTIONS)
    assert named.summary().equals(audit(TREE, *table, **OPTIONS).summary())


def test_each_shadow_gets_whole_units_and_their_weights(table):
    X, y = table
    shadows = ShadowModels(GaussianNB(), n_models=2)
    outputs = shadows.fit(X, y, units=PEOPLE, sample_weight=WEIGHTS).outputs_
    for proba, rows in zip(
        outputs.proba.swapaxes(0, 1), outputs.membership.T, strict=True
    ):
        assert not {*PEOPLE[rows]} & {*PEOPLE[~rows]}
        expected = GaussianNB().fit(X[rows], y[rows], WEIGHTS[rows]).predict_proba(X)
        assert_allclose(proba, expected)


def test_rows_of_weight_0_read_as_no_leak(table):
    weights = np.arange(300) % 2
    options = OPTIONS | {"n_models": 16, "params": {"sample_weight": weights}}
    report = audit(RandomForestClassifier(15), *table, **options)
    groups = leakage_by_group(report.results["lira"], weights, fpr=0.1)
    assert groups.loc[0, "tpr_low"] < 0.1 < 0.3 < groups.loc[1, "tpr_low"]
    assert "150 rows have weight 0" in summary_of(report).notes[0]


def test_the_cache_tells_units_params_and_seeds_apart_and_resumes(table, tmp_path):
    variants = [
        {},
        {"units": PEOPLE},
        {"units": np.arange(300) % 100},
        {"sample_weight": WEIGHTS},
        {"sample_weight": WEIGHTS[::-1]},
        {"check_input": True},
        {"reseed": False},
    ]
    for variant in variants:
        plain = run(table, **variant)
        run(table, 2, cache_dir=tmp_path, **variant)
        resumed, cached = (run(table, cache_dir=tmp_path, **variant) for _ in range(2))
        for outputs in (resumed, cached):
            assert_array_equal(outputs.proba, plain.proba)
            assert_array_equal(outputs.membership, plain.membership)
    assert len(list(tmp_path.rglob("*.npz"))) == 4 * len(variants)


def test_a_kept_seed_is_in_the_cache_s_key_and_in_the_report(table, tmp_path):
    options = OPTIONS | {"reseed": False, "cache_dir": tmp_path}
    first, second = (
        audit(ExtraTreeClassifier(random_state=seed), *table, **options)
        for seed in (1, 2)
    )
    assert not np.array_equal(first.outputs.proba, second.outputs.proba)
    assert "with its seeds" in str(summary_of(first).attacker)


def test_a_unit_s_label_is_written_nowhere(table, tmp_path):
    X, y = table
    model = DecisionTreeClassifier(min_samples_leaf=3, random_state=0).fit(
        X[:150], y[:150]
    )
    options = OPTIONS | {"units": pd.Series(PEOPLE), "cache_dir": tmp_path / "cache"}
    report = audit_model(model, X[:150], y[:150], X[150:], y[150:], **options)
    report.to_html(tmp_path / "report.html")
    report.to_json(tmp_path / "report.json")
    report.outputs.save(tmp_path / "outputs.npz")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) >= 9
    for path in files:
        for encoding in ("utf-8", "utf-32-le"):
            assert "patient-".encode(encoding) not in path.read_bytes()
    assert "patient-" not in str(report)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"units": [None, *PEOPLE[1:]]}, "1 missing labels, the first in row 0"),
        ({"units": np.r_[np.arange(299.0), np.nan]}, "the first in row 299"),
        ({"units": PEOPLE[:150]}, "one label for each of the 300 rows"),
        ({"units": "patient"}, "the column itself, not its name"),
        ({"units": np.roll(PEOPLE, 1)}, "2 units have rows on both sides"),
        ({"params": {"sample_weight": WEIGHTS[:150]}}, "150 values for 300 rows"),
        ({"params": {"sample_weight": np.full(300, np.nan)}}, "must be finite"),
        ({"params": WEIGHTS}, "params must be a dict"),
    ],
)
def test_bad_input_is_named_before_any_training(table, options, message):
    X, y = table
    model = GaussianNB().fit(X[:150], y[:150])
    never = FunctionClassifier(lambda *_, **__: pytest.fail("A model was trained."))
    proba, given = model.predict_proba(X), options | {"shadow_estimator": never}
    calls = [
        lambda: audit_model(model, X[:150], y[:150], X[150:], y[150:], **given),
        lambda: audit_predictions(
            proba[:150], y[:150], proba[150:], y[150:], **options
        ),
    ]
    if "both sides" not in message:
        calls.append(lambda: audit(never, X, y, **options))
    for call in calls:
        with pytest.raises(ValueError, match=message) as caught:
            call()
        assert "patient-" not in str(caught.value)
