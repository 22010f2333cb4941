"""The attack's rates under each way of setting a threshold, as models are added."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from .._outputs import ModelOutputs
from ..attacks import LiRAAttack
from ..exceptions import ReliabilityWarning

FPRS = (0.1, 0.01, 0.001)
FEWEST_MODELS = 16
TPRS = ["naive", "post-processed", "per record"]
# A record's own threshold is one of few scores, so it realizes less than it may.
OWN_FPR = "per record, realized FPR"
RECORD_FPRS = ["naive FPR, 95th percentile", "post-processed FPR, 95th percentile"]


def rate_tables(
    outputs: ModelOutputs, *, paper: bool
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Return the empirical thresholds' table, that of theory's, and their caveats.

    The caveats are those with all the models. Fewer are there to show the effect.
    """
    total = outputs.shape[1]
    doublings = FEWEST_MODELS * 2 ** np.arange(total.bit_length())
    sizes = [*doublings[doublings < total].tolist(), total]
    rates, rules = {}, {}
    with tqdm(desc="Scoring", total=sum(sizes), unit="model") as progress:
        for n_models in sizes:
            with _caught_caveats() as caveats:
                first = outputs.first_models(n_models)
                rates[n_models] = _empirical(first, paper)
                rules[n_models] = _theoretical(first, paper)
            progress.update(n_models)
    return _joined(rates), _joined(rules), caveats


def _empirical(outputs: ModelOutputs, paper: bool) -> pd.DataFrame:
    table = pd.DataFrame(np.nan, index=FPRS, columns=[*TPRS, OWN_FPR, *RECORD_FPRS])
    variance = "record" if paper else "moderated"
    for name, statistic in {"naive": "ratio", "post-processed": "standardized"}.items():
        result = LiRAAttack(statistic=statistic, variance=variance).evaluate(outputs)
        for fpr in FPRS:
            table.loc[fpr, name] = result.tpr(fpr)
            spread = np.nanquantile(result.record_fpr(fpr), 0.95)
            table.loc[fpr, f"{name} FPR, 95th percentile"] = spread
            # With fewer models, a record's own threshold is infinite.
            if statistic == "standardized" and (outputs.shape[1] / 2 + 1) * fpr >= 1:
                table.loc[fpr, "per record"] = result.tpr(fpr, "record")
                table.loc[fpr, OWN_FPR] = result.realized_fpr(fpr, "record")
    return table


def _theoretical(outputs: ModelOutputs, paper: bool) -> pd.DataFrame:
    result = LiRAAttack(variance="record").evaluate(outputs)
    rules = ("normal", "fitted_t" if paper else "t")
    columns = {
        f"{rule} {name}": [rate(fpr, rule) for fpr in FPRS]
        for name, rate in {"FPR": result.realized_fpr, "TPR": result.tpr}.items()
        for rule in rules
    }
    return pd.DataFrame(columns, index=FPRS)


def _joined(tables: dict[int, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["n_models", "fpr"]).swaplevel().sort_index()


@contextmanager
def _caught_caveats() -> Iterator[list[str]]:
    caveats: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ReliabilityWarning)
        yield caveats
    caveats += dict.fromkeys(str(warning.message) for warning in caught)
