"""A recipe whose parameters hold trained state hides a leak, and must say so."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RandomizedSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skmia import ShadowModels, audit_model
from skmia._shadow import check_recipe
from skmia.exceptions import ReliabilityWarning
from tests.recipes import tiny_tabpfn

X, y = make_classification(240, 6, flip_y=0.3, random_state=0)
X = X.astype(np.float32)


def after(function):
    return make_pipeline(FunctionTransformer(function), GaussianNB())


def caveats_of(recipe):
    return " ".join(check_recipe(recipe)[1])


@pytest.fixture
def make_net():
    skorch, torch = pytest.importorskip("skorch"), pytest.importorskip("torch")

    def make(module=None, **options):
        return skorch.NeuralNetClassifier(
            module or torch.nn.Sequential(torch.nn.Linear(6, 2)),
            criterion=torch.nn.CrossEntropyLoss,
            max_epochs=1,
            train_split=None,
            verbose=0,
            **options,
        )

    return make


@pytest.mark.filterwarnings("ignore::skmia.exceptions.ReliabilityWarning")
@pytest.mark.parametrize("with_clone", [False, True])
def test_references_that_start_from_the_target_s_weights(make_net, with_clone):
    net = make_net().fit(X[:120], y[:120])
    report = audit_model(
        net,
        *(X[:120], y[:120], X[120:], y[120:]),
        shadow_estimator=clone(net) if with_clone else None,
        n_models=6,
        fpr=0.1,
    )
    (caveat,) = (c for c in report.caveats if "holds a trained Sequential" in c)
    assert not caveat.may_inflate


def test_a_trained_module_is_found_in_any_form(make_net):
    net = make_net().fit(X, y)
    forms = [
        pickle.loads(pickle.dumps(net)),
        make_pipeline(StandardScaler(), net),
        make_net(net.module_),
    ]
    for recipe in forms:
        assert caveats_of(recipe).count("holds a trained") == 1


def test_untrained_state_is_no_caveat(make_net):
    linear = pytest.importorskip("torch").nn.Linear
    by_class = make_net(linear, module__in_features=6, module__out_features=2)
    recipes = [
        make_net(),
        after(partial(print, make_net())),
        RandomizedSearchCV(LogisticRegression(), {"C": stats.loguniform(1, 9)}),
        by_class.fit(X, y),
        make_pipeline(PCA(2), GaussianNB()).fit(X, y),
        after(partial(lambda rows, step: clone(step).fit_transform(rows), step=PCA())),
    ]
    assert [caveats_of(recipe) for recipe in recipes] == [""] * len(recipes)


def test_pretrained_weights_are_no_caveat():
    assert not caveats_of(tiny_tabpfn().fit(X[:20], y[:20]))


def test_fitted_estimators_behind_functions():
    model = LogisticRegression().fit(X, y)
    for function in (model.predict_proba, lambda rows: model.predict_proba(rows)):
        with pytest.warns(ReliabilityWarning, match="trained LogisticRegression"):
            ShadowModels(after(function), n_models=2).fit(X, y)
    frozen = make_pipeline(FrozenEstimator(PCA(2).fit(X)), GaussianNB())
    assert len(check_recipe(frozen)[1]) == 1


def test_a_booster_that_a_recipe_holds():
    lightgbm = pytest.importorskip("lightgbm")
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, y), 2)
    assert "trained Booster" in caveats_of(after(lambda rows: booster.predict(rows)))
