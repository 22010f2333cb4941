"""Who an audit's attacker is: what they hold, know and ask."""

from .._outputs import ModelOutputs
from ._words import percent, printable

# The share of the training rows from which holding them is worth a note.
NOTICEABLE_STORED = 0.01


def access_of(outputs: ModelOutputs) -> str:
    by_signal = (
        "labels" if outputs.signal_name == "robustness_radius" else "probabilities"
    )
    return outputs.provenance.get("access", by_signal)


def describe_attacker(outputs: ModelOutputs) -> str:
    facts = outputs.provenance
    holds = {
        "model": "holds the model's file",
        "labels": "sees the model's predicted labels",
        "probabilities": "sees the model's probabilities"
        if outputs.signal_name == "log_odds"
        else f"sees the signal {outputs.signal_name!r} of the model",
    }[access_of(outputs)]
    knows = "knows the candidates' records"
    if outputs.units is not None:
        knows += ", whose each row is"
    if not outputs.shape[1]:
        return f"The attacker {holds}, {knows}, and trains no models of their own."
    knows += (
        " and a recipe like the model's"
        if facts.get("recipe_guessed")
        else " and the recipe"
    )
    if "reseed" in facts:
        knows += " but not its seeds" if facts["reseed"] else " with its seeds"
    asks = f"asks {_questions(outputs)}"
    if "tree_splits" in facts.get("probes", []) and "splits_fine" in outputs.extras:
        asks += ", reads its trees"
    if facts.get("rounds"):
        asks += ", and redraws their reference models around what they first find"
    return f"The attacker {holds}, {knows}, and {asks}."


def _questions(outputs: ModelOutputs) -> str:
    questions = ["about each record"]
    if outputs.signal_name == "robustness_radius":
        questions.append("the rows on its way to others")
    for probe in outputs.provenance.get("probes", []):
        if probe == "neighbours" and _has_neighbours(outputs):
            questions.append("made-up neighbours of it")
        elif probe not in ("neighbours", "tree_splits", "stored_rows"):
            questions.append(f"the probe {printable(probe)}")
    return " and ".join(questions) if len(questions) > 1 else "once about each record"


def _has_neighbours(outputs: ModelOutputs) -> bool:
    shared = outputs.extras.keys() & outputs.targets.extras.keys()
    return any(name.startswith("neighbours") for name in shared)


def list_notes(outputs: ModelOutputs) -> list[str]:
    """Return what a reader should know, although it casts no doubt on the figure."""
    facts = outputs.provenance
    notes = list(facts.get("notes", []))
    if "neighbours" in facts.get("probes", []) and not _has_neighbours(outputs):
        notes.append(
            "The model rejected made-up rows, or they could not be made of this input, "
            "so the audit fell back to one query a record. An attacker who can make "
            "rows that it accepts may find more."
        )
    stored = facts.get("share_stored", 0)
    if stored >= NOTICEABLE_STORED and access_of(outputs) != "model":
        notes.append(
            f"The fitted object holds {percent(stored)} of its training rows. This "
            "figure is for its answers only: before you hand over its file, audit it "
            'with access="model".'
        )
    if (
        access_of(outputs) == "model"
        and "splits_fine" not in outputs.extras
        and not stored
    ):
        notes.append(
            "The file holds no training rows and no scikit-learn trees that this audit "
            "could find. Its other contents, such as weights or a booster's bins, are "
            "attacked only through the model's answers."
        )
    if n_weightless := facts.get("n_weightless"):
        notes.append(
            f"{n_weightless:,} rows have weight 0. They hardly leak but count as "
            "members, which lowers the average: drop them to measure the others."
        )
    return notes
