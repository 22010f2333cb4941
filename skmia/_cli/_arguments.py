"""The kinds of argument, and the groups of options, that commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._utils.validation import check_count, check_fraction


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


class _Noted(argparse.Action):
    """Stores the value, and that it was given although it may equal the default."""

    def __call__(self, parser: Any, options: Any, value: Any, flag: Any = None) -> None:
        setattr(options, self.dest, value)
        setattr(options, f"has_{self.dest}", True)


def add_command(
    commands: Any, name: str, text: str, run: Callable[[argparse.Namespace], int]
) -> argparse.ArgumentParser:
    command = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
    command.set_defaults(run=run)
    return command


def add_task_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("other tasks, and updates").add_argument
    add("--time", metavar="COLUMN", help="for survival: when each record ends")
    add("--event", metavar="COLUMN", help="1 if it ends in the event, 0 if censored")
    add("--no-target", action="store_true", help="for a model that has no y")
    add("--known", metavar="COLUMN", help="1 in the rows of an earlier release")


def add_table_options(
    command: argparse.ArgumentParser, *, has_model: bool = True
) -> None:
    add = command.add_argument_group("the table").add_argument
    for option, text in (
        ("--drop", "keep these columns from the model"),
        ("--group-by", "give the leakage for each value of these columns"),
        ("--categorical", "read these columns as categories"),
        ("--show", "put these columns' values in the report and in records.csv"),
    ):
        add(option, metavar="COLUMN", nargs="+", action="extend", default=[], help=text)
    add("--unit", metavar="COLUMN", help="whose row it is, if people have several")
    if has_model:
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


def add_reference_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--shadow-model", metavar="NAME", help="the references' recipe, as for --model")
    add(
        "--rounds",
        metavar="N",
        type=count_or_auto,
        default="auto",
        help="how often references are redrawn (default: once from 32 models up)",
    )


def add_training_options(
    command: argparse.ArgumentParser, *, can_ask: bool = True
) -> None:
    add = command.add_argument_group("shadow models").add_argument
    add(
        "--n-models",
        metavar="M",
        type=count_or_auto,
        default=64,
        action=_Noted,
        help="a number, or auto (default: 64, or fewer if they settle --limit)",
    )
    add("--seed", metavar="S", type=count, default=0, help="default 0")
    add(
        "--access",
        choices=["probabilities", "labels", "model"] if can_ask else ["probabilities"],
        default="probabilities",
        help="what will be released: answers (default), labels only, or the file"
        if can_ask
        else argparse.SUPPRESS,
    )
    add(
        "--keep-seed", action="store_true", help="the attacker knows the recipe's seeds"
    )
    add("--n-jobs", metavar="N", type=int, help="models at once (default: all cores)")
    add("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")
    add("--cache-dir", metavar="DIR", type=Path, help="default: ~/.cache/skmia")
    add("--no-cache", action="store_true", help="store nothing to resume from")


def add_result_options(
    command: argparse.ArgumentParser, *, is_search: bool = False
) -> None:
    add = command.add_argument_group("results").add_argument
    add("--fpr", metavar="F", type=fraction, default=0.01, help="default 0.01")
    add("--out", metavar="DIR", type=Path, help="write the report and outputs here")
    add(
        "--limit",
        metavar="TPR",
        type=fraction,
        required=is_search,
        help="pass only if the TPR's whole interval is within this",
    )
    add(
        "--group-limit",
        metavar="TPR",
        type=fraction,
        help="the same for every class and group",
    )
    add(
        "--tail-limit",
        metavar="TPR",
        type=fraction,
        help="the same for the most exposed hundredth of the people",
    )
    add("--project", metavar="NAME", help="to stand in the report")
    add("--reviewer", metavar="NAME", help="to stand in the report")
    if not is_search:
        add(
            "--fail-above",
            metavar="TPR",
            type=fraction,
            help="exit 1 if the headline TPR is above this, or is unreliable",
        )
