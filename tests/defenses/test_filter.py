import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.naive_bayes import GaussianNB

from skmia.defenses import RiskFilter

FOREST = ExtraTreesClassifier(8, random_state=0)
QUICK = {"n_models": 8, "fpr": 0.1, "audit_again": False, "random_state": 0}


def test_it_says_when_the_rare_class_pays():
    X, y = make_classification(300, 6, weights=[0.93], flip_y=0.05, random_state=0)
    with pytest.warns(UserWarning, match="dropped 5% of all rows, but .* of class 1"):
        defense = RiskFilter(FOREST, **QUICK).fit(X, y)
    n_rare, n_dropped = y.sum(), y[defense.dropped_].sum()
    expected = [n_rare, n_dropped, n_dropped / n_rare]
    assert defense.removal_.loc["class", 1].tolist() == expected


@pytest.mark.filterwarnings("error::UserWarning")
def test_groups_are_counted_and_an_even_removal_is_silent(table):
    groups = pd.Series(["few"] * 10 + ["many"] * 280 + [None] * 10, dtype="category")
    defense = RiskFilter(GaussianNB(), share=0, drop=range(4))
    with pytest.warns(UserWarning, match=r"40% of group few \(4 of 10 rows\)"):
        defense.fit(*table, groups=groups)
    assert defense.removal_.loc["group", "n_rows"].tolist() == [10, 280, 10]
    defense.set_params(drop=range(0, 300, 3)).fit(*table, groups=groups)
    with pytest.raises(ValueError, match="groups needs one label for each of the 300"):
        defense.fit(*table, groups="sex")


def test_whole_units_are_dropped():
    rng = np.random.default_rng(0)
    X, y = make_classification(150, 6, class_sep=2, flip_y=0, random_state=0)
    y[:3] = 1 - y[:3]
    people = rng.permutation(np.arange(450) % 150)
    X, y = X[people] + rng.normal(0, 0.05, (450, 6)), y[people]
    units = [f"person {number}" for number in people]
    defense = RiskFilter(FOREST, share=0.06, drop=[0], **QUICK).fit(X, y, units=units)
    dropped = set(people[defense.dropped_[1:]])
    assert len(dropped) == 9
    assert {0, 1, 2} <= dropped
    is_kept = ~np.isin(people, list(dropped)) & (np.arange(450) > 0)
    expected = clone(FOREST).fit(X[is_kept], y[is_kept])
    assert_array_equal(defense.predict_proba(X), expected.predict_proba(X))
