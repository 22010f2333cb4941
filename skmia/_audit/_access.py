"""What an attacker with each kind of access asks of a model."""

from collections.abc import Sequence

from .._shadow import Pool
from .._utils.typing import Estimator, Probe, Signal
from .._utils.validation import check_option
from ..signals import RobustnessRadius

ACCESSES = ("probabilities", "labels", "model")


def choose_signal(access: str, signal: str | Signal | None) -> str | Signal | None:
    check_option(access, "access", ACCESSES)
    if access != "labels" or isinstance(signal, RobustnessRadius):
        return signal
    if signal is not None:
        raise ValueError(
            'access="labels" goes with a RobustnessRadius as signal, or with none. '
            "Leave access out to attack another signal."
        )
    return RobustnessRadius()


def choose_probes(
    probes: str | Sequence[Probe],
    access: str,
    signal: str | Signal | None,
    estimator: Estimator,
    pool: Pool,
) -> Sequence[Probe]:
    return () if isinstance(probes, str) else probes
