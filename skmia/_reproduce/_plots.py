"""The experiment's plots."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ._rates import FPRS, RECORD_FPRS, TPRS


def save_plots(
    rates: pd.DataFrame,
    thresholds: pd.DataFrame,
    sds: pd.DataFrame,
    title: str,
    folder: Path,
) -> None:
    figures = {
        "tpr": _by_fpr(rates[TPRS], "TPR", show_nominal=False),
        "record-fpr": _by_fpr(rates[RECORD_FPRS], "Record FPR"),
        "thresholds": _by_fpr(thresholds.filter(like="FPR"), "Realized FPR"),
        "sd": Figure(layout="constrained"),
    }
    sds.plot(ax=figures["sd"].subplots(), marker="o", ylabel="Empirical over true sd")
    for name, figure in figures.items():
        figure.suptitle(title, fontsize="medium", wrap=True)
        figure.savefig(folder / f"{name}.png")


def _by_fpr(table: pd.DataFrame, ylabel: str, *, show_nominal: bool = True) -> Figure:
    figure = Figure(figsize=(11, 4), layout="constrained")
    for ax, fpr in zip(figure.subplots(1, len(FPRS)), FPRS, strict=True):
        table.loc[fpr].plot(ax=ax, logx=True, marker="o", legend=False)
        ticks = table.loc[fpr].index[::2]
        ax.set_xticks(ticks, map(str, ticks))
        ax.minorticks_off()
        if show_nominal:
            ax.axhline(fpr, color="0.4", linestyle="--")
        ax.set(title=f"FPR {fpr:.1%}", xlabel="Models", ylabel=ylabel, ylim=0)
    curves = ax.lines[: table.shape[1]]
    figure.legend(curves, table.columns, loc="outside lower center", ncols=len(curves))
    return figure
