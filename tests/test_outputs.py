import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skmia import FPCCorrector, ModelOutputs
from tests.recipes import FIXTURES
from tests.simulate import gaussian_outputs

PROBA = np.array([[[1.0, 0.0], [0.9, 0.1]], [[0.5, 0.5], [0.0, 1.0]]])
MEMBERSHIP = [[True, False], [False, True]]


def test_log_odds_sum_the_other_classes():
    outputs = ModelOutputs([[[1.0, 1e-30, 3e-30]]], [[True]], [0])
    assert outputs.signals[0, 0] == pytest.approx(-np.log(4e-30))


def test_pseudo_count_and_train_fraction_belong_to_the_run():
    outputs = ModelOutputs(PROBA, MEMBERSHIP, [0, 1])
    assert_allclose(outputs.signals, np.log([[21, 0.95 / 0.15], [1, 21]]))
    part = outputs[1:].first_models(1)
    assert (part.pseudo_count, part.train_fraction, part.shape) == (0.05, 0.5, (1, 1))
    assert_array_equal(part.records, [1])


def test_a_target_with_zeros_shares_a_pseudo_count_with_its_references():
    smooth = ModelOutputs([[[0.8, 0.2]], [[0.4, 0.6]]], [[1], [0]], [0, 1])
    outputs = smooth.with_target([[1, 0], [0.4, 0.6]], [True, False])
    assert outputs.target.signals[1, 0] == outputs.signals[1, 0]
    assert outputs.target.signals[0, 0] == pytest.approx(np.log(11))
    assert smooth.target is None


def test_slicing_takes_the_target_along():
    outputs = gaussian_outputs(20)
    outputs = outputs.with_target(outputs.proba[:, 3], outputs.membership[:, 3])
    for key in ([4, 2], np.arange(20) % 2 == 0, slice(5, 9), (np.array([1]), ...), 3):
        part = outputs[key]
        assert_array_equal(part.target.signals[:, 0], part.signals[:, 3])
        assert_array_equal(part.signals, outputs.signals[part.records])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"proba": PROBA * np.nan}, "NaN"),
        ({"proba": PROBA * 2}, "sums to 2"),
        ({"proba": PROBA[0]}, "n_records, n_models, n_classes"),
        ({"membership": [[1, 0]]}, r"\(2, 2\); got \(1, 2\)"),
        ({"membership": [[1, 2], [0, 1]]}, "booleans"),
        ({"labels": [1, 2]}, "column indices"),
        ({"labels": ["a", "b"]}, "column indices"),
        ({"labels": [0]}, "2 records"),
        ({"membership": [[1, 1], [0, 1]], "paired": True}, "do not split"),
        ({"train_fraction": 50}, "fraction"),
    ],
)
def test_bad_input(change, message):
    arguments = {"proba": PROBA, "membership": MEMBERSHIP, "labels": [0, 1]}
    with pytest.raises(ValueError, match=message):
        ModelOutputs(**arguments | change)


def test_mistakes_that_would_give_a_plausible_number():
    outputs = gaussian_outputs()
    with pytest.raises(ValueError, match="pass paired=True"):
        ModelOutputs.from_signals(outputs.signals, outputs.membership)
    with pytest.raises(ValueError, match="between 0 and 1"):
        outputs.with_target(outputs.proba[:, 0, 1], outputs.membership[:, 0])
    with pytest.raises(ValueError, match="even"):
        outputs.first_models(7)
    with pytest.raises(ValueError, match="pseudo-count"):
        ModelOutputs.from_signals([[np.inf]], [[True]])
    with pytest.raises(ValueError, match="read-only"):
        outputs.signals[0, 0] = 1


def assert_same(found, expected):
    for name in ModelOutputs.__annotations__.keys() - {"target"}:
        assert_array_equal(getattr(found, name), getattr(expected, name), err_msg=name)
    assert (found.target is None) == (expected.target is None)
    if expected.target is not None:
        assert_same(found.target, expected.target)


def test_round_trips(tmp_path):
    plain = gaussian_outputs(30)._replace(classes=np.array(["=1", "é"], dtype=object))
    is_member = np.arange(30) < 20
    for outputs in (
        plain[5:],
        plain.with_target(plain.proba[:, 0], is_member),
        plain.with_target(plain.signals[:, 0], is_member),
        FPCCorrector().fit_transform(plain),
        ModelOutputs.from_signals(PROBA[0], MEMBERSHIP, signal_name="mine"),
    ):
        outputs.save(tmp_path / "run")
        assert_same(ModelOutputs.load(tmp_path / "run"), outputs)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_format_version_1_opens():
    expected = ModelOutputs(PROBA, MEMBERSHIP, [0, 1], paired=True)
    expected = expected.with_target([[0.75, 0.25], [0.5, 0.5]], [True, False])
    found = ModelOutputs.load(FIXTURES / "outputs-v1.npz")
    # The last digit of a logarithm differs between versions of NumPy.
    assert_allclose(found.signals, expected.signals)
    assert_allclose(found.target.signals, expected.target.signals)
    target = expected.target._replace(signals=found.target.signals)
    assert_same(found, expected._replace(signals=found.signals, target=target))


def test_foreign_damaged_and_newer_files(tmp_path):
    path = tmp_path / "run.npz"
    whole = (FIXTURES / "outputs-v1.npz").read_bytes()
    for content in (
        b"",
        b"a,b\n1,2",
        whole[:-40],
        whole[:600] + b"?" * 99 + whole[699:],
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            ModelOutputs.load(path)
    np.savez(path, header=json.dumps({"format": "skmia.outputs", "version": 99}))
    with pytest.raises(ValueError, match="version 99.*Upgrade"):
        ModelOutputs.load(path)
