"""What audits find when models are trained as they really are.

stopping     early-stopped boosters, passed as they are, against matching references
references   how often wrong references are noticed, and matching ones doubted
siblings     how often siblings are noticed, and unrelated rows doubted
predictions  a guessed recipe, and none, against the true one
"""

import argparse
import time
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import statsmodels
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import skmia
from skmia._shadow import Pool, Split
from skmia.datasets import fetch_adult, fetch_german_credit

from common import one_hot, ordinal

warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")

ABOUT_REFERENCES = {"n_models": 16, "rounds": 0}


def adult_rows(n_rows, seed, encode=ordinal):
    X, y = fetch_adult(return_X_y=True)
    rows = np.random.default_rng(seed).permutation(len(y))[:n_rows]
    return encode(X.iloc[rows]), np.asarray(y.iloc[rows] == ">50K", dtype=int)


def credit_rows(seed, encode=ordinal):
    X, y = fetch_german_credit(return_X_y=True)
    rows = np.random.default_rng(seed).permutation(len(y))
    return encode(X.iloc[rows]), np.unique(y.iloc[rows], return_inverse=True)[1]


def light(**options):
    return LGBMClassifier(n_jobs=1, verbose=-1, **options)


def cat(**options):
    quiet = {"verbose": False, "allow_writing_files": False}
    return CatBoostClassifier(thread_count=1, border_count=32, **quiet, **options)


def figure(model, sides, seed, recipe=None):
    options = ABOUT_REFERENCES | {"probes": (), "random_state": seed}
    return skmia.audit_model(model, *sides, shadow_estimator=recipe, **options).headline


def stopped_models(train, validation):
    """Yield each model, a recipe with its trees, and one with all that it may grow."""
    recipe = XGBClassifier(n_estimators=200, learning_rate=0.1, n_jobs=1)
    model = clone(recipe).set_params(early_stopping_rounds=10)
    model.fit(*train, eval_set=[validation], verbose=False)
    yield model, clone(recipe).set_params(n_estimators=model.best_iteration + 1), recipe

    recipe, stop = light(n_estimators=200), lightgbm.early_stopping(10, verbose=False)
    model = clone(recipe).fit(*train, eval_set=[validation], callbacks=[stop])
    yield model, light(n_estimators=model.best_iteration_), recipe

    # Left to itself, CatBoost takes fewer steps in each leaf below 200 rounds.
    steps = {"learning_rate": 0.15, "leaf_estimation_iterations": 10}
    recipe = cat(iterations=200, **steps)
    model = clone(recipe).fit(*train, eval_set=validation, early_stopping_rounds=10)
    yield model, cat(iterations=model.tree_count_, **steps), recipe

    recipe = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
    model = clone(recipe).fit(*train)
    yield model, HistGradientBoostingClassifier(max_iter=model.n_iter_), recipe

    trees = {"max_depth": 6, "max_features": 0.5}
    recipe = GradientBoostingClassifier(n_iter_no_change=10, random_state=0, **trees)
    model = clone(recipe).fit(*train)
    matching = GradientBoostingClassifier(n_estimators=model.n_estimators_, **trees)
    yield model, matching, recipe


def stopping():
    rows = []
    for seed in range(3):
        X, y = adult_rows(3500, seed)
        sides = X[:1500], y[:1500], X[1500:3000], y[1500:3000]
        for model, matching, recipe in stopped_models(sides[:2], (X[3000:], y[3000:])):
            passed, cloned = (
                figure(model, sides, seed),
                figure(model, sides, seed, recipe),
            )
            rows.append(
                {
                    "model": type(model).__name__,
                    "as it is": passed.tpr,
                    "matching": figure(model, sides, seed, matching).tpr,
                    "reliable": passed.reliable,
                    "clones": cloned.tpr,
                    "clones reliable": cloned.reliable,
                }
            )
    table = pd.DataFrame(rows)
    table["share"] = table["as it is"] / table["matching"]
    means = table.groupby("model", sort=False).mean()
    print(
        means.assign(least=table.groupby("model")["share"].min()).round(3).to_string()
    )


def references():
    recipes = {
        "35 trees": light(n_estimators=35),
        "forest": RandomForestClassifier(50),
        "mlp": MLPClassifier((64,), max_iter=40, learning_rate_init=0.003),
        "logistic": LogisticRegression(max_iter=1000),
        "tree": DecisionTreeClassifier(),
        "pruned tree": DecisionTreeClassifier(min_samples_leaf=10),
        "neighbours": KNeighborsClassifier(7),
    }
    longer = {f"{n} trees": light(n_estimators=n) for n in (100, 500)}
    digits = load_digits()
    tables = {
        "adult": adult_rows(3000, 10, one_hot),
        "adult, small": adult_rows(800, 11, one_hot),
        "digits": (digits.data / 16, digits.target % 2),
    }
    rows = []
    for data, (X, y) in tables.items():
        targets = {name: list(trained(r, X, y)) for name, r in recipes.items()}
        for name, recipe in (recipes | (longer if data == "adult" else {})).items():
            shadows = skmia.ShadowModels(recipe, n_models=16, random_state=1)
            outputs = shadows.fit_transform(X, y)
            for target in {name, "35 trees"} & targets.keys():
                for share, is_member, proba in targets[target]:
                    for n_models in (6, 10, 16):
                        found = outputs.first_models(n_models).with_target(
                            proba, is_member
                        )
                        doubted = bool(found.caveats)
                        rows.append([data, target, name, share, n_models, doubted])
    names = ["data", "target", "references", "members", "n_models", "doubted"]
    table = pd.DataFrame(rows, columns=names)
    matching = table[table["target"] == table["references"]]
    print(
        f"Matching references doubted: {matching['doubted'].sum()} of {len(matching)}"
    )
    for by in ("target", "members", "n_models"):
        print(matching.groupby(by)["doubted"].mean().round(3).to_string(), "\n")
    print("Wrong references noticed, for a target of 35 trees")
    wrong = table.drop(matching.index)
    print(wrong.pivot_table("doubted", "references", "data").round(2).to_string())


def trained(recipe, X, y):
    for seed, share in enumerate([0.5, 0.8] * 5):
        is_member = np.random.default_rng(seed).permutation(len(y)) < share * len(y)
        model = clone(recipe)
        if "random_state" in model.get_params():
            model.set_params(random_state=seed)
        yield share, is_member, model.fit(X[is_member], y[is_member]).predict_proba(X)


def has_siblings(X):
    caveats = Pool.of(X, np.arange(len(X)) % 2).caveats
    return any("siblings" in caveat for caveat in caveats)


def siblings():
    rng = np.random.default_rng(0)
    sources = {
        "adult": fetch_adult().data,
        "credit": fetch_german_credit().data,
        "breast cancer": load_breast_cancer(as_frame=True).data,
        "digits": load_digits(as_frame=True).data,
        "synthetic": pd.DataFrame(make_classification(10_000, 30, random_state=0)[0]),
    }

    def part(table, n_rows):
        return table.sample(min(n_rows, len(table)), random_state=rng)

    def coarse(column):
        is_number = column.dtype.kind in "if"
        return (
            pd.qcut(column, 4, labels=False, duplicates="drop") if is_number else column
        )

    rows = []
    for name, table in sources.items():
        for _ in range(40):
            X = part(table, rng.choice([100, 300, 1000, 3000, 10_000]))
            some = X.sample(rng.integers(2, X.shape[1]), axis=1, random_state=rng)
            forms = [X, some, pd.get_dummies(some), X.apply(coarse)]
            rows += [("unrelated", name, has_siblings(form)) for form in forms]
        for _ in range(20):
            people, n_visits = part(table, rng.choice([200, 1000])), rng.integers(2, 7)
            X = pd.concat(people.assign(visit=visit) for visit in range(n_visits))
            rows.append(("with a visit number", name, has_siblings(X)))

    folder = Path(statsmodels.__file__).parent
    panel = pd.read_csv(folder / "datasets/randhie/src/randhie.csv")
    for seed in range(20):
        own = panel[panel["zper"].isin(rng.permutation(panel["zper"].unique())[:700])]
        X, y, person = (
            own.drop(columns=["zper", "totadm"]),
            own["totadm"] > 0,
            own["zper"],
        )
        rows.append(("panel", "RAND", has_siblings(X)))
        splitter = GroupShuffleSplit(test_size=[0.5, 0.2][seed % 2], random_state=seed)
        sides = next(splitter.split(X, y, person))
        data = [(X.iloc[side], y.iloc[side]) for side in sides]
        for kind, units in ("with", person.iloc[np.r_[sides]]), ("without", None):
            is_shift = bool(Split.of(*data, units).caveats)
            rows.append(("split by person, called a shift", f"{kind} units", is_shift))
    table = pd.DataFrame(rows, columns=["rows", "table", "caveat"])
    print(table.groupby(["rows", "table"], sort=False)["caveat"].agg(["sum", "count"]))

    for n_rows in (3000, 12_000, 48_000):
        start = time.process_time()
        has_siblings(sources["adult"][:n_rows])
        print(
            f"All checks of {n_rows:,} Adult rows: {time.process_time() - start:.2f} s"
        )


def predictions(data):
    recipes = {
        "LightGBM, 35 trees": light(n_estimators=35),
        "LightGBM": light(),
        "LightGBM, balanced": light(n_estimators=50, class_weight="balanced"),
        "XGBoost": XGBClassifier(n_jobs=1),
        "CatBoost": cat(iterations=150, learning_rate=0.1),
        "forest": RandomForestClassifier(random_state=0),
        "forest, leaves of 5": RandomForestClassifier(
            min_samples_leaf=5, random_state=0
        ),
        "MLP": MLPClassifier((64,), max_iter=100, random_state=0),
    }
    for name, recipe in recipes.items():
        encode = one_hot if name == "MLP" else ordinal
        X, y = (
            adult_rows(2000, 20, encode) if data == "adult" else credit_rows(20, encode)
        )
        (X_train, X_test), (y_train, y_test) = np.split(X, 2), np.split(y, 2)
        model = clone(recipe).fit(X_train, y_train)
        answers = (
            model.predict_proba(X_train),
            y_train,
            model.predict_proba(X_test),
            y_test,
        )
        true = figure(model, (X_train, y_train, X_test, y_test), 0)
        report = skmia.audit_predictions(
            *answers, X_train=X_train, X_test=X_test, random_state=0, **ABOUT_REFERENCES
        )
        guessed, alone = report.headline, skmia.audit_predictions(*answers)
        print(
            f"{name}: true recipe {true.tpr:.3f}, guessed {guessed.tpr:.3f} "
            f"({guessed.tpr / true.tpr:.2f}, {'' if guessed.reliable else 'not '}"
            f"reliable), alone {alone.headline.tpr:.3f} ({alone.verdict(1).status} at "
            f"a limit of 1); {report.outputs.provenance['references']}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    for run in (stopping, references, siblings):
        commands.add_parser(run.__name__).set_defaults(run=run)
    command = commands.add_parser("predictions")
    command.add_argument("data", choices=["adult", "credit"])
    command.set_defaults(run=predictions)
    options = vars(parser.parse_args())
    options.pop("run")(**options)
