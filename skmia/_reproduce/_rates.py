"""The attack's rates under each way of setting a threshold, as models are added."""

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from .._outputs import ModelOutputs
from .._utils.caveats import Caveats, joined
from .._utils.warnings import unannounced
from ..attacks import LiRAAttack

FPRS = (0.1, 0.01, 0.001)
FEWEST_MODELS = 16
TPRS = ["naive", "post-processed", "per record"]
# A record's own threshold is one of few scores, so it realizes less than it may.
OWN_FPR = "per record, realized FPR"
RECORD_FPRS = ["naive FPR, 95th percentile", "post-processed FPR, 95th percentile"]


def rate_tables(
    outputs: ModelOutputs, *, paper: bool
) -> tuple[pd.DataFrame, pd.DataFrame, Caveats]:
    """Return the empirical thresholds' table, that of theory's, and their caveats.

    The caveats are those with all the models. Fewer are there to show the effect.
    """
    total = outputs.shape[1]
    doublings = FEWEST_MODELS * 2 ** np.arange(total.bit_length())
    sizes = [*doublings[doublings < total].tolist(), total]
    rates, rules = {}, {}
    with unannounced(), tqdm(desc="Scoring", total=sum(sizes), unit="model") as bar:
        for n_models in sizes:
            first = outputs.first_models(n_models)
            rates[n_models], of_rates = _empirical(first, paper)
            rules[n_models], of_rules = _theoretical(first, paper)
            bar.update(n_models)
    return _by_size(rates), _by_size(rules), joined(of_rates, of_rules)


def _empirical(outputs: ModelOutputs, paper: bool) -> tuple[pd.DataFrame, Caveats]:
    table = pd.DataFrame(np.nan, index=FPRS, columns=[*TPRS, OWN_FPR, *RECORD_FPRS])
    variance = "record" if paper else "moderated"
    caveats: Caveats = ()
    for name, statistic in {"naive": "ratio", "post-processed": "standardized"}.items():
        result = LiRAAttack(statistic=statistic, variance=variance).evaluate(outputs)
        for fpr in FPRS:
            table.loc[fpr, name] = result.tpr(fpr)
            caveats += result.caveats(fpr)
            if (outputs.shape[1] / 2 + 1) * fpr < 1:
                continue  # a record's own FPR would read 0, and so would its TPR
            spread = np.nanquantile(result.record_fpr(fpr), 0.95)
            table.loc[fpr, f"{name} FPR, 95th percentile"] = spread
            if statistic == "standardized":
                table.loc[fpr, "per record"] = result.tpr(fpr, "record")
                table.loc[fpr, OWN_FPR] = result.realized_fpr(fpr, "record")
                caveats += result.caveats(fpr, "record")
    return table, caveats


def _theoretical(outputs: ModelOutputs, paper: bool) -> tuple[pd.DataFrame, Caveats]:
    result = LiRAAttack(variance="record").evaluate(outputs)
    rules = ("normal", "fitted_t" if paper else "t")
    columns = {
        f"{rule} {name}": [rate(fpr, rule) for fpr in FPRS]
        for name, rate in {"FPR": result.realized_fpr, "TPR": result.tpr}.items()
        for rule in rules
    }
    caveats = joined(*(result.caveats(fpr, rule) for rule in rules for fpr in FPRS))
    return pd.DataFrame(columns, index=FPRS), caveats


def _by_size(tables: dict[int, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["n_models", "fpr"]).swaplevel().sort_index()
