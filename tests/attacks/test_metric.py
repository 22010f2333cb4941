import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import softmax
from sklearn.base import is_classifier
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from skmia import ConfidenceAttack, EntropyAttack, FPCCorrector, ShadowModels
from skmia.exceptions import ReliabilityWarning
from tests.simulate import gaussian_outputs

LOGITS = np.random.default_rng(0).normal(size=(1200, 3))
IS_MEMBER = np.arange(1200) % 2 == 0


@pytest.mark.parametrize(
    ("attack", "metric"),
    [
        (EntropyAttack, lambda p: -stats.entropy(p, axis=1)),
        (ConfidenceAttack, lambda p: p.max(axis=1)),
    ],
)
def test_scores_on_probabilities_and_logits(attack, metric):
    proba = softmax(LOGITS, axis=1)
    for X, kind in ((proba, "probabilities"), (LOGITS, "logits")):
        fitted = attack(input=kind).fit(X, IS_MEMBER)
        assert is_classifier(fitted)
        assert_allclose(fitted.decision_function(X) + fitted.threshold_, metric(proba))
        assert_array_equal(fitted.predict(X), fitted.decision_function(X) > 0)


def test_ties_on_a_forest_are_not_read_as_safety():
    shadows = ShadowModels(RandomForestClassifier(10), n_models=2, random_state=0)
    outputs = shadows.fit_transform(*load_breast_cancer(return_X_y=True))
    is_sure = outputs.proba.max(axis=2) == 1
    tpr, fpr = is_sure[outputs.membership].mean(), is_sure[~outputs.membership].mean()
    point = f"TPR of {tpr:.3g} at an FPR of {fpr:.3g}"
    with pytest.warns(ReliabilityWarning, match=point):
        assert EntropyAttack().score(outputs) == 0


def test_corrected_outputs_are_refused():
    corrected = FPCCorrector().fit_transform(gaussian_outputs())
    with pytest.raises(ValueError, match=r'FPCCorrector.*\(signal="entropy"\)'):
        EntropyAttack().fit(corrected)


def test_clear_errors_and_warnings():
    with pytest.raises(ValueError, match='input="logits"'):
        EntropyAttack().fit(np.abs(LOGITS), IS_MEMBER)
    with pytest.raises(NotFittedError, match="FrozenEstimator"):
        EntropyAttack(LogisticRegression()).fit(LOGITS, IS_MEMBER)
    with pytest.raises(ValueError, match="one class"):
        EntropyAttack(input="logits").fit(LOGITS, np.ones(1200))
    with pytest.raises(ValueError, match="X has 1200, y has 10"):
        EntropyAttack(input="logits").fit(LOGITS, IS_MEMBER[:10])
    with pytest.warns(UserWarning, match="'out' is taken to mean member"):
        EntropyAttack(input="logits").fit(LOGITS, np.where(IS_MEMBER, "in", "out"))
