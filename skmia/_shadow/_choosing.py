"""Choose the questions worth asking, from what one shadow model holds and answers."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._estimators.recipes import parts
from .._families import Family, family_of, is_estimator
from .._inventory import MAX_HOLDERS, Scanner, components, take_inventory
from .._tasks import Numbers, task_of
from .._utils.caveats import Caveats, too_low
from .._utils.random import stream
from .._utils.tables import column_at, n_columns, take_rows, value_codes
from .._utils.typing import Array, Estimator, Table
from ..signals._questions import (
    ASKED,
    BEND,
    BLANK,
    KERNEL,
    LABEL,
    MARGIN,
    SWAP,
    Question,
    Questions,
)
from ._pool import Pool

# Of the rows and columns that the questions are tried on, and of those questions.
TRIAL_ROWS, TRIAL_COLUMNS, TRIAL_QUESTIONS = 2000, 500, 20
# A question is kept if it marks this many more of the members than of the others.
MIN_LEAD, MIN_ERRORS = 0.03, 4
# After one that marks this many more, no other is worth its time, nor is solving.
NEARLY_ALL = 0.95
# A question takes a few queries a record, but thirty times that with labels alone.
MAX_ASKED, MAX_ASKED_OF_LABELS = 6, 1
MAX_BLANKED = 2
# A kernel's question solves a system with a row for each record.
MAX_KERNEL_ROWS = 3000
# From this share of members with a value in the model, a rejected question matters.
MANY_NAMED = 0.1


class Choice(NamedTuple):
    probe: Questions
    # The kind of each question, its column's name, and whether it finds nearly all.
    described: list[dict[str, Any]]
    caveats: Caveats


def may_answer_questions(recipe: Estimator, X: Table) -> bool:
    """Tell without training whether a model could keep values, margins or bumps."""
    steps = [part for part in parts(recipe) if is_estimator(part)]
    if any(
        family_of(step).marks_rows or family_of(step).fills_from_rows for step in steps
    ):
        return True
    marks_numbers = any(
        family_of(step).marks_numbers or _is_foreign(step) for step in steps
    )
    return any(marks_numbers or kind == SWAP for kind, _ in _about_rare_values(X))


def _is_foreign(step: Estimator) -> bool:
    """Tell code of which nothing is known, such as a script."""
    module = type(step).__module__
    is_known = module.startswith(("sklearn.", "skmia.")) and module != "skmia._function"
    return type(family_of(step)) is Family and not is_known


def choose_questions(
    model: Estimator, pool: Pool, rows: Array, sees_labels_only: bool
) -> Choice:
    """`model` is the attacker's own, and trained on `rows`."""
    tried = np.sort(stream(0).permutation(len(pool))[:TRIAL_ROWS])
    own, is_member = pool.take(tried), np.isin(tried, rows)
    scanner = Scanner(own.X, own.y, own.units)
    named = _shares_named(model, scanner, is_member)

    def name(question: Question) -> str:
        return "" if question.column is None else scanner.raw.name(question.column)

    is_unplaced = any(column.startswith("its own") for column in named)
    questions = [Question(MARGIN)] + [
        question
        for question in _about_rare_values(own.X)
        # A hashed text leaves no value in the file, so every text is tried.
        if question.kind == SWAP or is_unplaced or name(question) in named
    ]
    if "the label" in named and isinstance(task_of(model, own.X, own.y), Numbers):
        questions.insert(0, Question(LABEL))
    if any(family_of(node.value).fills_from_rows for node in components(model)):
        fine = (q.column for q in _about_rare_values(own.X) if q.kind == BEND)
        questions[:0] = [Question(BLANK, column) for column in fine][:MAX_BLANKED]
    leads: dict[Question, float | None] = {}
    caveats: Caveats = ()
    for question in questions[:TRIAL_QUESTIONS]:
        leads[question] = _lead(model, own, is_member, question, sees_labels_only)
        is_refused = leads[question] is None and question.kind == SWAP
        if is_refused and named.get(name(question), 0) > MANY_NAMED:
            caveats += too_low(
                f"The model keeps members' values of {name(question)}, but could not "
                "be asked about made-up ones. An attacker who finds a way may do "
                "better, so the figure may be too low. Drop or coarsen that column."
            )
        if (leads[question] or 0) > NEARLY_ALL:
            leads = {question: leads[question]}
            break
    if not sees_labels_only and _has_kernel(model, own.X):
        if len(pool) <= MAX_KERNEL_ROWS:
            question, is_trained = Question(KERNEL), np.isin(range(len(pool)), rows)
            leads[question] = _lead(model, pool, is_trained, question, False)
        else:
            caveats += too_low(
                "A kernel model's exact answers can be solved for the rows that it "
                f"keeps. This audit does so for up to {MAX_KERNEL_ROWS:,} records, so "
                'the figure may be too low. Audit with access="model" for the most '
                'that this finds, or release labels and audit with access="labels".'
            )
    useful = {question: lead for question, lead in leads.items() if lead}
    most = MAX_ASKED_OF_LABELS if sees_labels_only else MAX_ASKED
    chosen = sorted(useful, key=lambda question: -useful[question])[:most]
    described = [
        {"kind": one.kind, "column": name(one), "finds_all": useful[one] > NEARLY_ALL}
        for one in chosen
    ]
    return Choice(Questions(tuple(chosen), sees_labels_only), described, caveats)


def _shares_named(
    model: Estimator, scanner: Scanner, is_member: Array
) -> dict[str, float]:
    """Return by column how many more members than others the needed parts name."""
    needed = [part for part in take_inventory(model, scanner.X) if part.is_needed]
    shares: dict[str, float] = {}
    for finding in scanner.scan(model, needed):
        if finding.column and finding.is_named.any():
            lead = (
                finding.is_named[is_member].mean() - finding.is_named[~is_member].mean()
            )
            shares[finding.column] = max(lead, shares.get(finding.column, 0))
    return shares


def _has_kernel(model: Estimator, X: Table) -> bool:
    nodes = components(model, take_rows(X, np.arange(2)))
    return any(family_of(n.value).kernel(n.value, n.view) is not None for n in nodes)


def _lead(
    model: Estimator, pool: Pool, is_member: Array, question: Question, by_labels: bool
) -> float | None:
    """Return 0 for a question that finds nothing, and None if it cannot be asked."""
    has_scores = any(hasattr(model, m) for m in ("predict_proba", "decision_function"))
    # Its own model's scores tell the attacker sooner what its labels would.
    for uses_labels in dict.fromkeys([by_labels and not has_scores, by_labels]):
        try:
            answers = Questions((question,), uses_labels)(model, pool.X, pool.y)
        except TypeError:  # cells, such as lists, of which none can be made up
            return None
        if (marks := answers.get(ASKED + question.kind)) is None:
            return None
        lead = marks[is_member].mean() - marks[~is_member].mean()
        if not lead > max(MIN_LEAD, MIN_ERRORS * 2 * marks.std() / len(marks) ** 0.5):
            return 0.0
    return float(lead)


def _about_rare_values(X: Table) -> list[Question]:
    """Return a question for each column that has such values, the swaps first."""
    questions = []
    for position in range(min(n_columns(X), TRIAL_COLUMNS)):
        column = column_at(X, position)
        codes = value_codes(column)
        if (np.bincount(codes)[codes] <= MAX_HOLDERS).sum() > MIN_LEAD * len(codes):
            is_number = pd.api.types.is_numeric_dtype(column)
            questions.append(Question(BEND if is_number else SWAP, position))
    return sorted(questions, key=lambda question: question.kind != SWAP)
