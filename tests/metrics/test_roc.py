import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve
from sklearn.naive_bayes import GaussianNB

from skmia import LiRAAttack
from skmia.exceptions import ReliabilityWarning
from skmia.metrics import make_tpr_scorer, tpr_at_fpr
from tests.simulate import gaussian_outputs

quiet = pytest.mark.filterwarnings("ignore::skmia.exceptions.ReliabilityWarning")


@quiet
@pytest.mark.parametrize(
    ("is_member", "scores", "fpr", "expected"),
    [
        ([1, 0] * 4, [4, 4, 3, 3, 2, 2, 1, 1], 0.5, 0.5),
        ([1, 0], [1, 1], 0.1, 0),
        ([1, 1, 0, 0], [np.inf, 0, 1, -np.inf], 0, 0.5),
        ([1, 1, 0, 0], [np.inf, -np.inf, np.inf, -np.inf], 0.5, 0.5),
        ([1, 0], [-np.inf, 0], 1, 1),
        ([1] + [0] * 100, [70.5, *range(100)], 0.29, 1),
    ],
)
def test_by_hand(is_member, scores, fpr, expected):
    assert tpr_at_fpr(is_member, scores, fpr) == expected


@quiet
@pytest.mark.parametrize("seed", range(20))
def test_against_the_full_roc_curve(seed):
    rng = np.random.default_rng(seed)
    is_member = rng.random(rng.choice([40, 30_000])) < 0.5
    scores = np.round(rng.normal(size=len(is_member)) + is_member, seed % 4)
    if seed % 5 == 0:  # misleads the sample that suggests where to cut
        scores[::101] += 10
    fprs, tprs, _ = roc_curve(is_member, scores, drop_intermediate=False)
    for fpr in (0, 0.001, 0.02, 0.3):
        assert tpr_at_fpr(is_member, scores, fpr) == tprs[fprs <= fpr].max()


def test_too_few_non_members_warns_with_the_number_needed():
    with pytest.warns(ReliabilityWarning, match="500 non-member.*needs 5000") as caught:
        tpr_at_fpr(np.arange(1000) % 2, np.arange(1000), 0.001)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 0], [np.nan, 1]), "NaN"),
        (([1, 1], [0, 1]), "one class"),
        (([1, 0, 1], [0, 1]), r"\(3,\).*\(2,\)"),
        ((["in", "out"], [0, 1]), "booleans"),
        (([1, 0], [0, 1], 1.5), "fraction"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        tpr_at_fpr(*arguments)


def test_scorer(table):
    outputs, scorer = gaussian_outputs(), make_tpr_scorer(0.1)
    assert scorer(LiRAAttack(), outputs) == LiRAAttack(fpr=0.1).score(outputs)
    X, y = table
    for model in (LogisticRegression().fit(X, y), GaussianNB().fit(X, y)):
        assert scorer(model, X, y) == tpr_at_fpr(y, model.predict_proba(X)[:, 1], 0.1)
    with pytest.raises(ValueError, match="y=is_member"):
        scorer(model, X)
