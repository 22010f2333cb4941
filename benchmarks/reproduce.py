"""Reproduce the findings of arXiv 2605.25819 for one model and one data set.

    python benchmarks/reproduce.py logistic adult --out results

It writes tables and figures to OUT/MODEL-DATA. Models are cached in OUT/cache, so
the same command resumes, and a larger --n-models trains only the new ones.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from skmia import LiRAAttack, ShadowModels
from skmia._cli._models import make_tabpfn
from skmia.datasets import fetch_adult, fetch_german_credit
from skmia.neural import NeuralClassifier

from common import MODELS, one_hot

FPRS = (0.1, 0.01, 0.001)
FRACTIONS = (0.1, 0.3, 0.5, 0.7, 0.9)


def tpr_tables(outputs):
    """TPR and the spread of per-record FPR; then the thresholds from theory."""
    total, rates, rules = outputs.shape[1], [], []
    for n_models in [*(n for n in 16 * 2 ** np.arange(12) if n < total), total]:
        first = outputs.first_models(int(n_models))
        naive = LiRAAttack(statistic="ratio").evaluate(first)
        z = LiRAAttack().evaluate(first)
        unshrunk = LiRAAttack(variance="record").evaluate(first)
        for fpr in FPRS:
            key = {"fpr": fpr, "n_models": n_models}
            # With fewer models, a record's own threshold is infinite.
            has_threshold = (n_models / 2 + 1) * fpr >= 1
            rates.append(
                key
                | {
                    "naive": naive.tpr(fpr),
                    "post-processed": z.tpr(fpr),
                    "per record": z.tpr(fpr, "record") if has_threshold else np.nan,
                    "naive FPR, 95th percentile": np.quantile(
                        naive.record_fpr(fpr), 0.95
                    ),
                    "post-processed FPR, 95th percentile": np.quantile(
                        z.record_fpr(fpr), 0.95
                    ),
                }
            )
            rules.append(
                key
                | {
                    f"{rule} FPR": unshrunk.realized_fpr(fpr, rule)
                    for rule in ("normal", "t")
                }
                | {f"{rule} TPR": unshrunk.tpr(fpr, rule) for rule in ("normal", "t")}
            )
    return [
        pd.DataFrame(t).set_index(["fpr", "n_models"]).sort_index()
        for t in (rates, rules)
    ]


def out_sd(signals, membership):
    return np.ma.array(signals, mask=membership).std(axis=1, ddof=1).filled(np.nan)


def mean_model_sd(fraction, rng):
    """The paper's check: the "model" is a mean, whose analytic sd is |x| / sqrt(N)."""
    X, n_train = rng.normal(size=(1000, 500)), round(1000 * fraction)
    membership = rng.random((1000, 1024)).argsort(axis=0) < n_train
    empirical = out_sd(X @ (X.T @ membership) / n_train, membership)
    return np.mean(empirical / (np.linalg.norm(X, axis=1) / np.sqrt(n_train)))


def sd_table(train, X, y, n_models):
    """Shrink the pool around a fixed N, a tenth of the rows, so only N/N+ changes.

    A real model has no analytic sd. The widest pool, corrected, stands in for it.
    """
    n_train, rng, sds = len(y) // 10, np.random.default_rng(0), []
    for fraction in FRACTIONS:
        n_pool = round(n_train / fraction)
        outputs = train(
            X[:n_pool],
            y[:n_pool],
            n_models,
            train_size=fraction,
            records=range(n_train),
        )
        sds.append(out_sd(outputs.signals, outputs.membership))
    fresh = np.where(sds[0] > 0, sds[0], np.nan) / np.sqrt(1 - FRACTIONS[0])
    columns = {
        "sqrt(FPC)": np.sqrt(1 - np.array(FRACTIONS)),
        "mean model": [mean_model_sd(fraction, rng) for fraction in FRACTIONS],
        "this model": np.nanmedian(sds / fresh, axis=1),
    }
    return pd.DataFrame(columns, index=pd.Index(FRACTIONS, name="N/N+"))


def plot_by_fpr(table, columns, ylabel, path, show_nominal=False):
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    for ax, fpr in zip(figure.subplots(1, len(FPRS)), FPRS, strict=True):
        table.loc[fpr, columns].plot(
            ax=ax, logx=True, marker="o", legend=fpr == FPRS[0]
        )
        if show_nominal:
            ax.axhline(fpr, color="0.4", linestyle="--")
        ax.set(title=f"FPR {fpr:.1%}", xlabel="Models", ylabel=ylabel, ylim=0)
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=[*MODELS, "network", "tabpfn"])
    parser.add_argument("data", choices=["adult", "german-credit"])
    parser.add_argument("--n-models", type=int, default=4096)
    parser.add_argument("--n-rows", type=int, default=1000)
    parser.add_argument("--n-jobs", type=int)
    parser.add_argument("--checkpoint", help="for tabpfn; the v2 weights by default")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--out", type=Path, default=Path("results"))
    arguments = parser.parse_args()

    fetch = fetch_adult if arguments.data == "adult" else fetch_german_credit
    X, y = (part[: arguments.n_rows] for part in fetch(return_X_y=True))
    if arguments.model == "tabpfn":
        recipe = make_tabpfn(arguments.checkpoint, arguments.device)
    else:
        X = one_hot(X)
        recipe = MODELS.get(arguments.model, NeuralClassifier(device=arguments.device))

    def train(X, y, n_models, **options):
        options |= {"n_jobs": arguments.n_jobs, "cache_dir": arguments.out / "cache"}
        shadows = ShadowModels(
            recipe, n_models=n_models, verbose=1, random_state=0, **options
        )
        return shadows.fit_transform(X, y)

    rates, rules = tpr_tables(train(X, y, arguments.n_models))
    sds = sd_table(train, X, y, min(arguments.n_models, 128))
    folder = arguments.out / f"{arguments.model}-{arguments.data}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in {"tpr": rates, "thresholds": rules, "sd": sds}.items():
        table.to_csv(folder / f"{name}.csv")
        print(table.round(4).to_string(), end="\n\n")
    plot_by_fpr(rates, rates.columns[:3], "TPR", folder / "tpr.png")
    plot_by_fpr(rates, rates.columns[3:], "Record FPR", folder / "record-fpr.png", True)
    plot_by_fpr(
        rules, rules.columns[:2], "Realized FPR", folder / "thresholds.png", True
    )
    figure = Figure(layout="constrained")
    sds.plot(ax=figure.subplots(), marker="o", ylabel="Empirical over true sd")
    figure.savefig(folder / "sd.png")


if __name__ == "__main__":
    main()
