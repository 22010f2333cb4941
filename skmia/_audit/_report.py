"""The figures of one audit."""

import html
import platform
from dataclasses import asdict, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

import pandas as pd

from .._outputs import ModelOutputs, check_outputs
from .._utils.files import atomic_write
from .._utils.tables import as_frame
from .._utils.typing import FilePath, Table
from .._utils.validation import check_fraction
from .._utils.warnings import collect_caveats
from .._version import __version__
from ..attacks import AttackResult
from ..risk import leakage_by_group
from ..risk._diagnostics import diagnose
from ..risk._groups import MIN_MODELS_TO_HALVE, exposure_table
from ..risk._records import risk_table
from ._figures import STACKED, Figure, choose_headline, run_attack, standard_attacks
from ._json import render_json
from ._target import target_caveats
from ._text import render_text


class AuditReport:
    """The standard attacks' figures on one set of outputs.

    `audit` and `audit_model` return one. Build one yourself to score saved outputs
    without training. Printing it gives the figures in plain words, and a
    notebook shows the whole page.

    Parameters
    ----------
    outputs : ModelOutputs
        Uncorrected outputs, with or without a target.
    fpr : float, default=0.01
        The false-positive rate at which attacks are judged.
    groups : DataFrame, Series or array-like, optional
        Columns with a value for each record, by which to break the leakage down.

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

    def __init__(
        self, outputs: ModelOutputs, *, fpr: float = 0.01, groups: Table = None
    ) -> None:
        self.outputs = check_outputs(outputs, self)
        self.fpr = check_fraction(fpr, "fpr", closed=False)
        if outputs.corrected:
            raise ValueError(
                "A report needs the outputs from before FPCCorrector: it shows the "
                "corrected figure beside the uncorrected ones."
            )
        self._groups = check_groups(groups, len(outputs))
        self.results: dict[str, AttackResult] = {}
        figures: dict[str, Figure] = {}
        for name, attack in standard_attacks(outputs).items():
            self.results[name], figures[name] = run_attack(
                name, attack, outputs, self.fpr
            )
        of_target = target_caveats(outputs, self.results["lira"])
        self._shared_caveats = (*outputs._caveats, *of_target)
        self._figures = {
            name: replace(figure, caveats=(*self._shared_caveats, *figure.caveats))
            for name, figure in figures.items()
        }
        self.diagnostics = diagnose(outputs)
        unknown = dict.fromkeys(["estimator", "seed", "data_fingerprint"])
        self._provenance: dict[str, Any] = (
            unknown | dict(outputs._provenance) | {"versions": _versions()}
        )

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

    @cached_property
    def risk(self) -> pd.DataFrame:
        """Each record's risk: see `skmia.risk.privacy_risk_scores`."""
        return risk_table(self.outputs, self.results[STACKED], self.fpr, prior=0.5)

    @cached_property
    def most_exposed(self) -> pd.DataFrame | None:
        """The TPR among the top 1% and 10%; None for a recipe with under 12 models."""
        if self.outputs.target is None and self.outputs.shape[1] < MIN_MODELS_TO_HALVE:
            return None
        result = self.results[self.headline.attack]
        with collect_caveats():  # the table has a column for them
            table = exposure_table(self.outputs, result, (0.01, 0.1), self.fpr)
        return self._with_doubts(table)

    @cached_property
    def by_class(self) -> pd.DataFrame | None:
        """The headline attack's TPR in each class; None without classes."""
        if self.outputs.classes is None:
            return None
        return self._by(
            pd.Series(self.outputs.classes[self.outputs.labels], name="class")
        )

    @cached_property
    def by_group(self) -> dict[str, pd.DataFrame]:
        """The headline attack's TPR for each value of each column of `groups`."""
        return {str(name): self._by(column) for name, column in self._groups.items()}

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
        table = (
            pd.DataFrame(rows)
            .set_index("attack")
            .drop(columns=["caveats", "threshold"])
        )
        return table.assign(**self.diagnostics)

    def to_json(self, path: FilePath) -> None:
        """Write the figures atomically as strict, versioned JSON.

        Parameters
        ----------
        path : path-like
            The file. Numbers that are not finite become null.
        """
        _write(path, render_json(self))

    def to_html(self, path: FilePath, *, values: pd.DataFrame | None = None) -> None:
        """Write the report atomically as one self-contained page.

        Parameters
        ----------
        path : path-like
            The file. It names records by row number, and holds no feature values.
        values : DataFrame, optional
            Columns to show for the most exposed records, with a row per record.
        """
        _write(path, self._page(values))

    def __repr__(self) -> str:
        return render_text(self)

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles stay out of the notebook.
        return (
            f'<iframe sandbox srcdoc="{html.escape(self._page(None))}" title="Audit" '
            'style="width: 100%; height: 42rem; border: 0"></iframe>'
        )

    def _page(self, values: pd.DataFrame | None) -> str:
        from ._html import render_html  # it loads matplotlib

        return render_html(self, values)

    def _by(self, column: pd.Series) -> pd.DataFrame:
        with collect_caveats():  # the table has a column for them
            result = self.results[self.headline.attack]
            return self._with_doubts(leakage_by_group(result, column, fpr=self.fpr))

    def _with_doubts(self, table: pd.DataFrame) -> pd.DataFrame:
        """What casts doubt on the whole audit casts it on every group."""
        return table.assign(reliable=False) if self._shared_caveats else table


def check_groups(groups: Table, n_records: int) -> pd.DataFrame:
    if groups is None:
        return pd.DataFrame()
    if hasattr(groups, "to_frame"):  # a Series keeps its name
        groups = groups.to_frame()
    table = as_frame(groups).rename(columns={0: "group"})
    if len(table) != n_records:
        raise ValueError(
            f"groups has {len(table)} rows for {n_records} records. For a trained "
            "model, list the training rows and then the test rows."
        )
    return table


def _write(path: FilePath, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("scikit-learn", "numpy", "scipy")}
    return {"skmia": __version__, "python": platform.python_version(), **libraries}
