"""Bring outputs that were stored in format 1, or pickled with it, up to date."""

from typing import Any

import numpy as np

from .._utils.caveats import EITHER, TOO_LOW, Caveat, Caveats, too_low
from .._utils.copies import count_copies
from .._utils.tables import row_hashes
from .._utils.typing import Array
from ._target import target_caveats

MODELS_COMPARED = 32


def missing_fields(outputs: Any) -> dict[str, Any]:
    """Format 1 had caveats only from `audit`, as text, and none about a target."""
    caveats = tuple(map(_with_direction, outputs._caveats))
    if not outputs.provenance and outputs.shape[1] > 1:
        caveats += _copies(outputs)
    of_target = () if outputs.target is None else target_caveats(outputs)
    return {"extras": {}, "_caveats": caveats, "_target_caveats": of_target}


def _with_direction(text: str) -> Caveat:
    lowers = "understates the leak" in text or "audit cannot see" in text
    return Caveat(text, TOO_LOW if lowers else EITHER)


def _copies(outputs: Any) -> Caveats:
    """Copies of a row get the same signal from every model."""
    labels = np.zeros(len(outputs)) if outputs.labels is None else outputs.labels
    signals = outputs.signals[:, :MODELS_COMPARED]
    n_copies = count_copies(signals, labels) or _count_multiples(signals)
    if not n_copies:
        return ()
    return too_low(
        f"{n_copies:,} of the {len(outputs):,} records get the same answers as "
        "another, and so look like copies, which understates the leak. These outputs "
        "were stored without their caveats: run the models again to be sure."
    )


def _count_multiples(signals: Array) -> int:
    """A coarse model answers many records alike, but not always 2 or 4 at a time."""
    counts = np.unique(row_hashes(signals), return_counts=True)[1]
    factor = int(np.gcd.reduce(counts)) if len(counts) >= 10 else 1
    return len(signals) - len(signals) // factor
