from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.model_selection import GroupShuffleSplit
from sklearn.naive_bayes import GaussianNB

from skmia import audit
from skmia._shadow import Pool, Split


def caveats(X, **options):
    return Pool.of(X, np.arange(np.shape(X)[0]) % 2, **options).caveats


def visits(X, n_visits):
    X, person = pd.DataFrame(X), np.arange(len(X)).repeat(n_visits)
    visit = np.arange(len(person)) % n_visits
    return X.iloc[person].rename(columns=str).assign(visit=visit), person


@pytest.fixture(scope="module")
def panel():
    folder = Path(pytest.importorskip("statsmodels").__file__).parent
    rows = pd.read_csv(folder / "datasets/randhie/src/randhie.csv")
    people = np.random.default_rng(0).permutation(rows["zper"].unique())[:500]
    rows = rows[rows["zper"].isin(people)]
    return rows.drop(columns=["zper", "totadm"]), rows["totadm"] > 0, rows["zper"]


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, sparse.csr_array])
def test_copies_with_a_visit_number(table, form):
    X, person = visits(table[0], 3)
    (caveat,) = caveats(form(X))
    assert "have siblings" in caveat
    assert "units (--unit)" in caveat
    assert not caveat.may_inflate
    assert not caveats(form(X), units=person)
    assert not caveats(form(X), units=np.arange(len(person)))


def test_siblings_of_other_kinds(adult, table):
    noise = np.random.default_rng(0).normal(0, 0.005, (1200, 7))
    assert caveats(visits(table[0], 4)[0] + noise)
    assert caveats(pd.get_dummies(visits(adult.data[:400], 2)[0]))
    few = pd.concat([visits(adult.data[:100], 3)[0], visits(adult.data[100:900], 1)[0]])
    assert caveats(few)


def test_the_health_panel_is_unreliable_without_units(panel):
    X, y, person = panel
    options = {"n_models": 6, "fpr": 0.1, "probes": (), "random_state": 0}
    report = audit(GaussianNB(), X.fillna(0), y, **options)
    assert "have siblings" in report.headline.caveats[0]
    assert not caveats(X, units=person)


def test_unrelated_rows_have_no_siblings(adult, credit):
    tables = [adult.data[:6000], credit.data, load_digits().data]
    tables += [load_breast_cancer().data, make_classification(500, random_state=0)[0]]
    rng = np.random.default_rng(0)
    for table in map(pd.DataFrame, tables):
        part = table.sample(300, random_state=rng).sample(
            frac=0.6, axis=1, random_state=rng
        )
        for X in (table, pd.get_dummies(table), part):
            assert not caveats(X)


def test_a_column_s_transforms_are_no_evidence():
    income = np.random.default_rng(0).integers(1, 500, 1000)
    assert not caveats(np.c_[income, np.log(income), income**2, 1 / income])


@pytest.mark.parametrize("has_units", [True, False])
def test_a_split_by_person_is_no_shift_and_a_real_one_still_is(panel, has_units):
    X, y, person = panel
    train, test = next(
        GroupShuffleSplit(test_size=0.5, random_state=0).split(X, y, person)
    )
    units = person.iloc[np.r_[train, test]] if has_units else None

    def shift(X_test):
        sides = (X.iloc[train], y.iloc[train]), (X_test, y.iloc[test])
        return Split.of(*sides, units).caveats

    assert not shift(X.iloc[test])
    older = X.iloc[test].assign(xage=X["xage"].iloc[test] + 30)
    assert "most of all in column 'xage'" in shift(older)[0]


def test_repeated_rows_split_by_person_are_no_shift(table):
    X, y = visits(table[0], 5)[0], table[1].repeat(5)
    assert not Split.of((X[:750], y[:750]), (X[750:], y[750:])).caveats
