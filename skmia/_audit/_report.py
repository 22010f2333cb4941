"""The figures of one audit."""

import json
import math
import platform
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from .._diagnostics import diagnose
from .._files import atomic_write
from .._outputs import ModelOutputs, check_outputs
from .._recipes import describe
from .._typing import Estimator, FilePath
from .._validation import check_fraction
from .._version import __version__
from .._warnings import collect_caveats
from ..attacks import AttackResult
from ..metrics._roc import operating_point
from ._figures import Figure, choose_headline, run_attack, standard_attacks
from ._text import render_text

JSON_FORMAT, JSON_VERSION = "skmia.report", 1


class AuditReport:
    """The standard attacks' figures on one set of outputs.

    `audit` and `audit_model` return one. Build one yourself to score saved outputs
    without training. Printing it gives the figures in plain words.

    Parameters
    ----------
    outputs : ModelOutputs
        Uncorrected outputs, with or without a target.
    fpr : float, default=0.01
        The false-positive rate at which attacks are judged.

    Attributes
    ----------
    results : dict of str to AttackResult
        Each attack's whole result.
    headline : object
        The cautious figure: the strongest attack's pooled, uncorrected TPR. It has
        `attack`, `caveats`, and an attribute for each attack column of `summary`.
    diagnostics : dict of str to float
        Signs of overfitting: `accuracy` and `ece` on non-members, and
        `accuracy_gap`, `ece_gap`, `confidence_gap` and `entropy_gap`, each positive
        when members are treated better. NaN without probabilities.
    caveats : list of str
        Every reason to doubt a figure.
    """

    def __init__(self, outputs: ModelOutputs, *, fpr: float = 0.01) -> None:
        self.outputs = check_outputs(outputs, self)
        self.fpr = check_fraction(fpr, "fpr", closed=False)
        if outputs.corrected:
            raise ValueError(
                "A report needs the outputs from before FPCCorrector: it shows the "
                "corrected figure beside the uncorrected ones."
            )
        self.results: dict[str, AttackResult] = {}
        self._figures: dict[str, Figure] = {}
        for name, attack in standard_attacks(outputs).items():
            self.results[name], self._figures[name] = run_attack(
                name, attack, outputs, self.fpr
            )
        self.diagnostics = diagnose(outputs)
        self._provenance: dict[str, Any] = {
            "estimator": None,
            "seed": None,
            "data_fingerprint": None,
            "versions": _versions(),
        }

    @property
    def headline(self) -> Figure:
        """The strongest attack's pooled, uncorrected figure."""
        return choose_headline(self._figures)

    @property
    def caveats(self) -> list[str]:
        """Every reason to doubt a figure, with the attacks that it concerns."""
        attacks: dict[str, list[str]] = {}
        for figure in self._figures.values():
            for caveat in figure.caveats:
                attacks.setdefault(caveat, []).append(figure.attack)
        return [
            text if len(names) == len(self._figures) else f"{', '.join(names)}: {text}"
            for text, names in attacks.items()
        ]

    def summary(self) -> pd.DataFrame:
        """Return the attacks side by side.

        Returns
        -------
        DataFrame
            A row per attack: the `kind` of figure ("pooled", "post-processed" or
            "corrected"), `tpr` with its 95% interval `tpr_low` to `tpr_high`,
            `realized_fpr`, `auc`, `advantage`, the `precision` when 1% of those
            tried are members, and whether it is `reliable`. The `diagnostics`
            follow, the same in every row.
        """
        rows = [asdict(f) | {"reliable": f.reliable} for f in self._figures.values()]
        table = pd.DataFrame(rows).set_index("attack").drop(columns="caveats")
        return table.assign(**self.diagnostics)

    def to_json(self, path: FilePath) -> None:
        """Write the figures atomically as strict, versioned JSON.

        Parameters
        ----------
        path : path-like
            The file. Numbers that are not finite become null.
        """
        text = json.dumps(_strict(self._as_dict()), indent=2, allow_nan=False)
        with atomic_write(path) as file:
            file.write(f"{text}\n".encode())

    def __repr__(self) -> str:
        return render_text(self)

    def _describe_run(
        self, estimator: Estimator, seed: int, fingerprint: str, caveats: list[str]
    ) -> None:
        """Add what the outputs do not hold: their origin, and doubts about it."""
        self._provenance |= {
            "estimator": describe(estimator),
            "seed": seed,
            "data_fingerprint": fingerprint,
        }
        for name, figure in self._figures.items():
            self._figures[name] = replace(figure, caveats=(*caveats, *figure.caveats))

    def _as_dict(self) -> dict[str, Any]:
        def attack_entry(figure: Figure) -> dict[str, Any]:
            result = self.results[figure.attack]
            with collect_caveats():  # the figure holds them already
                point = operating_point(result.is_member, result.scores, self.fpr)
            extras = {"reliable": figure.reliable, "threshold": point.threshold}
            return asdict(figure) | extras

        attacks = {name: attack_entry(f) for name, f in self._figures.items()}
        return {
            "format": JSON_FORMAT,
            "version": JSON_VERSION,
            "subject": "recipe" if self.outputs.target is None else "trained model",
            "fpr": self.fpr,
            "n_records": self.outputs.shape[0],
            "n_models": self.outputs.shape[1],
            "signal": self.outputs.signal_name,
            "headline": attacks[self.headline.attack],
            "attacks": attacks,
            "diagnostics": self.diagnostics,
            "caveats": self.caveats,
            "provenance": self._provenance,
        }


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("scikit-learn", "numpy", "scipy")}
    return {"skmia": __version__, "python": platform.python_version(), **libraries}


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
