"""What follows the training: solve the models' equations, and list the file's parts."""

from dataclasses import replace

from .._estimators.recipes import clone
from .._inventory import replica
from .._outputs import with_caveats, with_provenance
from .._shadow import Fitted, Job, Run, Settings, Solving, fit_twins, list_contents
from .._solver import is_linear
from .._utils.caveats import too_low
from .._utils.typing import Array, Estimator
from ._attacker import Attacker

UNREAD_ROWS = (
    "The model's file holds numbers for each training row that this audit cannot "
    "read, such as out-of-bag answers or a cache, so the figure may be too low. Delete "
    "them before the release."
)
SMALL_SUMS = (
    "The answers reveal weights that are exact sums over a few dozen candidates each, "
    "as those of rare categories are. Trying all their subsets is beyond this audit, "
    "but could name {} members, so the figure may be too low. Merge rare categories, "
    "or round the answers."
)
WIDE = (
    "Labels reveal a linear model's weights up to their scale, and it has {:,} of them "
    "for {:,} candidates. This audit does not solve those, so the figure may be too "
    'low. Audit with access="probabilities" for the most that this finds.'
)
# The share of the members from which small sums are a reason for doubt, and the number
# of weights for each candidate.
NOTICEABLE, MANY_WEIGHTS = 0.01, 0.1


def look_inside(
    run: Run, settings: Settings, trained: tuple[Estimator, Array] | None = None
) -> Run:
    """`trained` is the model under audit with its members' rows, if there is one."""
    assert run.job is not None
    job = run.job
    if settings.access == "model":
        target = trained and Fitted(job.pool, replica(trained[0]), trained[1])
        return _with_file_read(run, job, target)
    if trained and is_linear(trained[0]) and not is_linear(job.recipe):
        job = replace(job, recipe=clone(trained[0]))
    sees_answers = settings.access == "labels" or settings.signal in (None, "residual")
    if not sees_answers or not is_linear(job.recipe):
        return run
    solving, outputs = Solving.of_answers(job), run.outputs
    check, n_people = solving.check, job.pool.n_units
    if settings.access == "labels":
        if check.n_useful > MANY_WEIGHTS * n_people:
            outputs = with_caveats(
                outputs, too_low(WIDE.format(check.n_useful, n_people))
            )
        return replace(run, outputs=outputs)
    if (share := check.n_within_reach / (len(job.pool) / 2)) > NOTICEABLE:
        outputs = with_caveats(
            outputs, too_low(SMALL_SUMS.format(f"{share:.0%} of the"))
        )
    target = trained and Fitted(job.pool, replica(trained[0]), trained[1])
    return replace(run, outputs=solving.add_to(outputs, target))


def _with_file_read(run: Run, job: Job, target: Fitted | None) -> Run:
    twins = fit_twins(job)
    outputs = Solving.of_files(job, twins[0]).add_to(run.outputs, target)
    attacker = Attacker.of(outputs)
    contents = list_contents(
        *(job, twins, target),
        is_solved=attacker.solves,
        # A trace counts only if every model gave it: the attack learns from them all.
        reads_trees="splits_fine" in attacker.extras,
    )
    outputs = with_provenance(outputs, contents=contents)
    n_members = outputs.targets.membership[:, 0].sum()
    is_left = any(entry["n_unread"] >= n_members / 2 for entry in contents)
    if outputs.provenance["has_unread_rows"] and is_left:
        outputs = with_caveats(outputs, too_low(UNREAD_ROWS))
    return replace(run, outputs=outputs)
