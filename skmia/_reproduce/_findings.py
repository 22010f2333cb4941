"""The experiment's tables, as text and as files."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass(frozen=True)
class Findings:
    rates: pd.DataFrame
    thresholds: pd.DataFrame
    sds: pd.DataFrame
    caveats: tuple[str, ...]
    title: str

    def __str__(self) -> str:
        total = self.rates.index.get_level_values("n_models").max()
        tables = {
            f"Empirical thresholds with {total:,} models, in percent": (
                _in_percent(self.rates, total)
            ),
            "Thresholds from theory, in percent": _in_percent(self.thresholds, total),
            "Empirical over true sd": self.sds.to_string(float_format="%.2f"),
        }
        sections = [self.title, *(f"{name}\n{text}" for name, text in tables.items())]
        if self.caveats:
            sections.append("\n- ".join(["Caveats", *self.caveats]))
        return "\n\n".join(sections)

    def save(self, folder: Path) -> None:
        from ._plots import save_plots  # matplotlib would slow every command's start

        tables = {"tpr": self.rates, "thresholds": self.thresholds, "sd": self.sds}
        for name, table in tables.items():
            table.to_csv(folder / f"{name}.csv")
        (folder / "summary.txt").write_text(f"{self}\n", encoding="utf-8")
        save_plots(self.rates, self.thresholds, self.sds, self.title, folder)


def _in_percent(table: pd.DataFrame, n_models: int) -> str:
    by_fpr = 100 * table.xs(n_models, level="n_models").sort_index(ascending=False).T
    by_fpr.columns = [f"FPR {100 * fpr:g}%" for fpr in by_fpr.columns]
    return by_fpr.to_string(float_format="%.2f", na_rep="-")
