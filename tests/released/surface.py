"""What programs and stored files rely on, in a form that can be kept and compared."""

import importlib
import inspect
import platform
from importlib.metadata import version

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB

import skmia
from skmia import attacks
from skmia._cli._parser import make_parser

MODULES = [
    "attacks",
    "datasets",
    "defenses",
    "exceptions",
    "metrics",
    "neural",
    "plotting",
    "risk",
    "signals",
    "uncertainty",
]
ATTACKS = {
    "stacked": attacks.StackedAttack(),
    "learned": attacks.LearnedAttack(GaussianNB()),
    "standardized": attacks.LiRAAttack(),
    "ratio": attacks.LiRAAttack(statistic="ratio"),
    "ratio-record": attacks.LiRAAttack(statistic="ratio", variance="record"),
    "ratio-global": attacks.LiRAAttack(statistic="ratio", variance="global"),
    "ratio-offline": attacks.LiRAAttack(statistic="ratio", online=False),
    "rmia": attacks.RMIAAttack(),
    "rmia-offline": attacks.RMIAAttack(online=False),
    "threshold": attacks.ThresholdAttack(per_class=True),
    "entropy": attacks.EntropyAttack(),
    "confidence": attacks.ConfidenceAttack(),
    "modified-entropy": attacks.ModifiedEntropyAttack(),
}
FOREST = RandomForestClassifier(5)


def small_table(n_rows=120):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    return X, (X[:, 0] + rng.normal(size=n_rows) > 0).astype(int)


def versions():
    names = ("numpy", "scipy", "scikit-learn", "pandas", "torch", "opacus", "tabpfn")
    installed = {d.name.lower() for d in importlib.metadata.distributions()}
    found = {name: version(name) for name in names if name in installed}
    return found | {"python": platform.python_version()}


def _parameters(function):
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def signatures():
    """Map each public name to its parameters, or to None if it is not called."""
    found = {}
    for module in [skmia, *(importlib.import_module(f"skmia.{m}") for m in MODULES)]:
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            is_error = inspect.isclass(value) and issubclass(value, Exception)
            found[path] = (
                _parameters(value) if callable(value) and not is_error else None
            )
            if inspect.isclass(value) and not is_error:
                found |= _members(value, path)
    return found


def _members(cls, path):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("skmia")]
    names = {name for base in ours for name in vars(base) if name[0] != "_"}
    members = {n: getattr(cls, n) for n in sorted(names) if not n.endswith("_request")}
    return {
        f"{path}.{name}": _parameters(member) if callable(member) else None
        for name, member in members.items()
    }


def flags():
    commands = make_parser()._subparsers._group_actions[0].choices
    return {
        f"{command} {(action.option_strings or [action.dest])[-1]}": {
            "default": action.default,
            "nargs": action.nargs,
            "choices": action.choices and list(action.choices),
            "required": action.required,
        }
        for command, parser in commands.items()
        for action in parser._actions
    }


def answers(value):
    """Return numbers that show a stored object at work."""
    X, y = small_table()
    outputs = skmia.ShadowModels(GaussianNB(), n_models=8, random_state=0)
    outputs = outputs.fit_transform(X, y)
    if isinstance(value, skmia.AuditReport):
        figures = value.summary()[["tpr", "tpr_low", "tpr_high", "auc"]]
        return np.r_[figures.to_numpy().ravel(), value.risk["posterior"]]
    if isinstance(value, skmia.ModelOutputs):
        return attacks.LiRAAttack().transform(value[10:])
    if isinstance(value, skmia.AttackResult):
        return np.r_[value.tpr_interval(0.2), value.realized_fpr(0.2, "t")]
    if isinstance(value, skmia.ShadowModels):
        return np.c_[value.transform(X).signals, value.fit_transform(X, y).signals]
    if isinstance(value, skmia.FPCCorrector):
        return value.transform(outputs).signals
    if isinstance(value, attacks.QuantileAttack):
        return value.decision_function(X, y)
    if hasattr(value, "evaluate"):
        return value.predict(outputs)
    if hasattr(value, "predict_proba"):
        return np.c_[value.predict_proba(X), value.predict(X)]
    if hasattr(value, "split"):
        return next(value.split(X))[0]
    if hasattr(value, "plot"):
        from matplotlib.figure import Figure

        return len(value.plot(Figure().subplots()).ax_.get_children())
    if hasattr(value, "epistemic"):
        return value.total
    if hasattr(value, "estimate"):
        return value.estimate
    if hasattr(value, "max_tpr"):
        return value({"mean_test_leakage": [-0.5, 0], "mean_test_accuracy": [1, 0]})
    if value is skmia.evaluate:
        return value(attacks.LiRAAttack(), outputs).auc
    return value(
        skmia.AuditedClassifier(GaussianNB()).fit(X[:60], y[:60]), X[60:], y[60:]
    )
