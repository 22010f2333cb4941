"""Tables and Pipelines from outside scikit-learn and pandas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

from skmia import ShadowModels, audit_model
from skmia._utils.tables import fingerprint
from skmia.defenses import ConformalClassifier, compare_defenses
from skmia.risk import audit_epsilon
from skmia.uncertainty import DeepEnsembleClassifier

pl = pytest.importorskip("polars")
imblearn = pytest.importorskip("imblearn")
OPTIONS = {"n_models": 6, "fpr": 0.2, "random_state": 0}


@pytest.mark.filterwarnings("ignore:.*Tied scores")
@pytest.mark.parametrize("access", ["probabilities", "labels"])
def test_polars_gives_what_pandas_gives(table, access, tmp_path):
    X, y = table
    kinds = np.where(X[:, 2] > 0, "high", "low").tolist()
    cells = {"a": X[:, 0].astype(np.float32), "b": X[:, 1], "kind": kinds}
    encoder = make_column_transformer(
        (OrdinalEncoder(), ["kind"]), remainder="passthrough"
    )
    model = make_pipeline(encoder, RandomForestClassifier(5, random_state=0))
    reports = []
    for frame in (pd.DataFrame(cells), pl.DataFrame(cells)):
        train, test = frame[:150], frame[150:][["kind", "b", "a"]]
        model.fit(train, y[:150])
        options = {"access": access, "groups": frame["kind"], "cache_dir": tmp_path}
        reports.append(
            audit_model(model, train, y[:150], test, y[150:], **options, **OPTIONS)
        )
    assert str(reports[0]) == str(reports[1])
    assert list(reports[1].by_group) == ["kind"]
    with pytest.raises(ValueError, match="polars DataFrame and the test rows a numpy"):
        audit_model(model, train, y[:150], test.to_numpy(), y[150:])


def test_canaries_in_polars(table):
    X, y = table
    bounds = [
        audit_epsilon(LogisticRegression(), frame, y, n_canaries=100, random_state=0)
        for frame in (pd.DataFrame(X), pl.DataFrame(X))
    ]
    assert bounds[0] == bounds[1] > 0


def test_samplers_act_on_training_rows_only(table):
    def sampled(model):
        sampler = imblearn.under_sampling.RandomUnderSampler()
        return imblearn.pipeline.make_pipeline(sampler, model)

    def by_hand(model, X, y):
        return -np.log(model[-1].sample_proba(X).var(axis=0).mean(axis=1) + 1e-28)

    recipe = sampled(DeepEnsembleClassifier(DecisionTreeClassifier(max_features=1)))
    named, expected = (
        ShadowModels(recipe, n_models=2, signal=s, random_state=0).fit_transform(*table)
        for s in ("disagreement", by_hand)
    )
    assert_array_equal(named.signals, expected.signals)

    forest = RandomForestClassifier(5)
    recipes = {"plain": sampled(forest), "sets": sampled(ConformalClassifier(forest))}
    compared = compare_defenses(recipes, *table, n_queries=5, **OPTIONS)
    assert compared.loc["plain", "tpr_trained"] == compared.loc["plain", "tpr"]
    assert np.isnan(compared.loc["sets", "tpr_trained"])


def test_nested_polars_cells_count_in_the_fingerprint():
    frame = pl.DataFrame({"list": [[1], [2, 3]], "struct": [{"k": 1}, {"k": 2}]})
    changed = frame.with_columns(pl.col("struct").reverse())
    assert fingerprint(frame.clone()) == fingerprint(frame) != fingerprint(changed)
