"""`skmia reproduce`: the paper's experiment, for any recipe."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from sklearn.base import is_regressor

from .._reproduce import DATA_SETS, Experiment, load_rows, one_hot
from .._utils.typing import Estimator
from ..neural import NeuralClassifier
from ._arguments import add_command
from ._console import note, say
from ._models import make_recipe
from ._results import DONE
from ._training import choose_n_jobs

PAPER_SIZE = 10_000


def add_reproduce(commands: Any) -> None:
    text = "run the experiment of arXiv 2605.25819, and write its tables and plots"
    add = add_command(commands, "reproduce", text, reproduce).add_argument
    add("data", metavar="DATA", choices=list(DATA_SETS), help=" or ".join(DATA_SETS))
    add(
        "--model",
        metavar="NAME",
        help="network, or any that audit takes (default: forest; with --paper, tabpfn)",
    )
    add("--paper", action="store_true", help="follow the authors' protocol")
    add("--n-models", metavar="M", type=int, help="default 4096; with --paper, 10000")
    add("--n-rows", metavar="N", type=int, help="default 1000; with --paper, 10000")
    add("--checkpoint", metavar="FILE", help="TabPFN's weights (default: download v2)")
    add("--device", help="of TabPFN or the network: cpu, cuda or auto (default)")
    add("--seed", metavar="S", type=int, default=0, help="default 0")
    add("--n-jobs", metavar="N", type=int, help="models at once (default: all cores)")
    add(
        "--out",
        metavar="DIR",
        type=Path,
        default=Path("results"),
        help="for the results, and the models to resume from (default: results)",
    )


def reproduce(options: Namespace) -> int:
    name = options.model or ("tabpfn" if options.paper else "forest")
    n_models = _count(options, "n_models", 4096, least=16)
    n_rows = _count(options, "n_rows", 1000, least=200)
    if options.seed < 0:
        raise ValueError(f"--seed must be 0 or more; got {options.seed}.")
    if n_models % 2 and not options.paper:
        raise ValueError("--n-models must be even, since models come in pairs.")
    recipe = _recipe(name, options)
    n_jobs = choose_n_jobs(options.n_jobs, recipe)
    X, y = load_rows(options.data, n_rows, paper=options.paper, seed=options.seed)
    label = [name.replace(":", "."), options.data] + ["paper"] * options.paper
    folder = options.out / "-".join(label)
    folder.mkdir(exist_ok=True)
    title = _title(name, len(y), options)
    note(f"{title}. The same command resumes.")
    experiment = Experiment(
        title,
        recipe,
        n_models,
        paper=options.paper,
        seed=options.seed,
        n_jobs=n_jobs,
        cache_dir=options.out / "cache",
    )
    # Encoded once, all the networks have one width, and so train as one stack.
    findings = experiment.run(one_hot(X) if name == "network" else X, y, note)
    findings.save(folder)
    note(f"wrote the tables and plots in {folder}")
    say(findings)
    return DONE


def _title(name: str, n_rows: int, options: Namespace) -> str:
    if options.checkpoint is not None:
        name += f" with the weights in {Path(options.checkpoint).name}"
    protocol = "the authors'" if options.paper else "skmia's"
    return (
        f"{name} on {n_rows:,} rows of {options.data}, by {protocol} protocol, "
        f"with seed {options.seed}"
    )


def _count(options: Namespace, name: str, default: int, least: int) -> int:
    value = getattr(options, name)
    if value is None:
        return PAPER_SIZE if options.paper else default
    if value < least:
        flag = name.replace("_", "-")
        raise ValueError(f"--{flag} must be at least {least}; got {value}.")
    return int(value)


def _recipe(name: str, options: Namespace) -> Estimator:
    if name == "network":
        if options.checkpoint is not None:
            raise ValueError("--checkpoint goes with --model tabpfn.")
        return NeuralClassifier(device=options.device or "auto")
    recipe = make_recipe(name, options.checkpoint, options.device)
    if is_regressor(recipe):
        raise ValueError(f"{name} gives a regressor, and these tables have classes.")
    return recipe
