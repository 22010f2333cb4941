"""The experiment of Jälkö, Pradhan, Räisä and Honkela (arXiv 2605.25819)."""

from ._data import DATA_SETS, load_rows, one_hot
from ._experiment import Experiment
from ._findings import Findings

__all__ = ["DATA_SETS", "Experiment", "Findings", "load_rows", "one_hot"]
