"""The commands, and the arguments of each."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from .._version import __version__
from . import _commands
from ._arguments import (
    add_command,
    add_reference_options,
    add_result_options,
    add_table_options,
    add_task_options,
    add_training_options,
    count,
    fraction,
)
from ._predictions import add_audit_predictions
from ._protect import protect
from ._reproduce import add_reproduce
from ._strip import strip
from ._synthetic import add_audit_synthetic


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See '{self.prog} --help'.")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="skmia",
        description="Measure how much a model gives away about who it was trained on.",
        epilog="Exit status: 0 done or pass, 1 fail, 2 bad input, 3 inconclusive.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"skmia {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    _add_audit(commands)
    _add_audit_model(commands)
    add_audit_predictions(commands)
    add_audit_synthetic(commands)
    _add_protect(commands)
    _add_strip(commands)
    _add_compare(commands)
    _add_score(commands)
    add_reproduce(commands)
    return parser


def _add_audit(commands: Any) -> None:
    text = "audit a way of training on a table"
    command = add_command(commands, "audit", text, _commands.audit)
    _add_recipe_and_rows(command)
    add_task_options(command)
    _add_attacker_options(command)
    add_result_options(command)


def _add_audit_model(commands: Any) -> None:
    text = "audit a saved, trained model"
    command = add_command(commands, "audit-model", text, _commands.audit_model)
    add = command.add_argument
    add(
        "model",
        metavar="MODEL",
        type=Path,
        help="a skops, joblib, ONNX or booster's file",
    )
    add("--train", metavar="FILE", required=True, help="the rows that it trained on")
    add("--test", metavar="FILE", help="rows that it has not seen, if there are any")
    add("--target", metavar="COLUMN", help="the column that it predicts; or a,b,c")
    add("--trust", action="store_true", help="let loading the model run its code")
    add_reference_options(command)
    add_task_options(command)
    add_table_options(command)
    add_training_options(command)
    _add_attacker_options(command)
    add_result_options(command)


def _add_protect(commands: Any) -> None:
    text = "find the most useful model that passes --limit"
    command = add_command(commands, "protect", text, protect)
    _add_recipe_and_rows(command)
    command.add_argument(
        "--scoring",
        metavar="NAME",
        help="a scikit-learn scorer (default: roc_auc, balanced_accuracy or r2)",
    )
    command.add_argument(
        "--no-private",
        action="store_true",
        help="with --access model, let no private booster stand in for the model",
    )
    add_result_options(command, is_search=True)


def _add_strip(commands: Any) -> None:
    text = "write a saved model again, with only what answering needs"
    add = add_command(commands, "strip", text, strip).add_argument
    add("model", metavar="MODEL", type=Path, help="a skops, joblib or booster's file")
    add(
        "--out",
        metavar="FILE",
        dest="file",
        type=Path,
        required=True,
        help="the new file, of the same kind",
    )
    add(
        "--step", metavar="S", type=float, help="also round, in units of the raw output"
    )
    add("--trust", action="store_true", help="let loading the model run its code")


def _add_compare(commands: Any) -> None:
    text = "tell whether one audit's model leaks less than another's"
    add = add_command(commands, "compare", text, _commands.compare).add_argument
    add("first", metavar="A", type=Path, help="the --out folder of one audit")
    add("second", metavar="B", type=Path, help="that of another, on the same records")
    add("--fpr", metavar="F", type=fraction, help="default: that of the audits")


def _add_score(commands: Any) -> None:
    text = "score saved outputs again, without training"
    command = add_command(commands, "score", text, _commands.score)
    command.add_argument("outputs", metavar="OUTPUTS", type=Path, help="an outputs.npz")
    add_result_options(command)


def _add_recipe_and_rows(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("data", metavar="DATA", help="a file, or adult, german-credit or breast-cancer")
    add(
        "--target", metavar="COLUMN", help="the column to predict; for audit also a,b,c"
    )
    add(
        "--model",
        metavar="NAME",
        default="forest",
        help="forest (default), logistic, boosting, mlp, private, cox, tabpfn or "
        "package.module:factory",
    )
    add("--checkpoint", metavar="FILE", help="TabPFN's weights (default: download v2)")
    add("--device", help="TabPFN's device: cpu, cuda or auto (default)")
    add("--max-rows", metavar="N", type=count, help="audit a random sample of N rows")
    add_table_options(command)
    add_training_options(command)


def _add_attacker_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("the attacker").add_argument
    add(
        "--probes",
        choices=["auto", "none"],
        default="auto",
        help="none asks once about each record",
    )
    add(
        "--secret",
        metavar="COLUMN",
        nargs="+",
        action="extend",
        default=[],
        help="also try to guess these columns",
    )
