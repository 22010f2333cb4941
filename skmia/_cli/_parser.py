"""The command line's arguments."""

import argparse
from pathlib import Path
from typing import NoReturn

from .._utils.validation import check_count, check_fraction
from .._version import __version__
from ._reproduce import add_reproduce


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See '{self.prog} --help'.")


def fraction(text: str) -> float:
    try:
        return check_fraction(float(text), "it")
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected a fraction between 0 and 1 (0.01 means 1%), not {text!r}"
        ) from None


def count(text: str) -> int:
    return check_count(int(text), "it", 0)


def count_or_auto(text: str) -> int | str:
    return text if text == "auto" else count(text)


def separator(text: str) -> str:
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(text) != 1 or text in '"\r\n':
        raise argparse.ArgumentTypeError("expected one character, 'tab' or 'space'")
    return text


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="skmia",
        description="Measure how much a model gives away about who it was trained on.",
        epilog="Exit status: 0 done, 1 the --fail-above gate failed, 2 bad input.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"skmia {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    audit, trained, score = (
        commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        for name, text in (
            ("audit", "audit a way of training on a table"),
            ("audit-model", "audit a saved, trained model"),
            ("score", "score saved outputs again, without training"),
        )
    )
    add = audit.add_argument
    add("data", metavar="DATA", help="a file, or adult, german-credit or breast-cancer")
    add("--target", metavar="COLUMN", help="the column to predict; needed for a file")
    add(
        "--model",
        metavar="NAME",
        default="forest",
        help="forest (default), logistic, boosting, mlp, tabpfn or "
        "package.module:factory",
    )
    add("--checkpoint", metavar="FILE", help="TabPFN's weights (default: download v2)")
    add("--device", help="TabPFN's device: cpu, cuda or auto (default)")
    add("--max-rows", metavar="N", type=count, help="audit a random sample of N rows")

    add = trained.add_argument
    add("model", metavar="MODEL", type=Path, help="a skops, joblib or pickle file")
    add("--train", metavar="FILE", required=True, help="the rows that it trained on")
    add("--test", metavar="FILE", required=True, help="rows that it has not seen")
    add("--target", metavar="COLUMN", required=True, help="the column that it predicts")
    add("--trust", action="store_true", help="let loading the model run its code")
    add("--shadow-model", metavar="NAME", help="the references' recipe, as for --model")

    score.add_argument("outputs", metavar="OUTPUTS", type=Path, help="an outputs.npz")
    for command in (audit, trained):
        _add_table_options(command)
        _add_training_options(command)
    for command in (audit, trained, score):
        add = command.add_argument_group("results").add_argument
        add("--fpr", metavar="F", type=fraction, default=0.01, help="default 0.01")
        add("--out", metavar="DIR", type=Path, help="write the report and outputs here")
        add(
            "--fail-above",
            metavar="TPR",
            type=fraction,
            help="exit 1 if the headline TPR is above this, or is unreliable",
        )
    add_reproduce(commands)
    return parser


def _add_table_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("the table").add_argument
    for option, text in (
        ("--drop", "keep these columns from the model"),
        ("--group-by", "give the leakage for each value of these columns"),
        ("--categorical", "read these columns as categories"),
        ("--show", "put these columns' values in the report and in records.csv"),
    ):
        add(option, metavar="COLUMN", nargs="+", action="extend", default=[], help=text)
    add("--unit", metavar="COLUMN", help="whose row it is, if people have several")
    add("--weight", metavar="COLUMN", help="each row's weight in training")
    add(
        "--no-header",
        action="store_true",
        help="columns are numbered from 1, or 'last'",
    )
    add("--sep", metavar="CHAR", type=separator, help="the separator, if in doubt")
    add("--decimal", choices=["point", "comma"], help="the decimal mark, if in doubt")
    add("--encoding", metavar="NAME", help="if not UTF-8, UTF-16 or Windows-1252")
    add("--sheet", metavar="NAME", help="of a workbook with several tables")


def _add_training_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("shadow models").add_argument
    add("--n-models", metavar="M", type=count_or_auto, default=64, help="64, or auto")
    add("--seed", metavar="S", type=count, default=0, help="default 0")
    add(
        "--access",
        choices=["probabilities", "labels"],
        default="probabilities",
        help="what the attacker sees",
    )
    add("--n-jobs", metavar="N", type=int, help="models at once (default: all cores)")
    add("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")
    add("--cache-dir", metavar="DIR", type=Path, help="default: ~/.cache/skmia")
    add("--no-cache", action="store_true", help="store nothing to resume from")
