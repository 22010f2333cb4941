"""Open a saved model."""

import bz2
import gzip
import lzma
import pickle
import zipfile
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib

from .._estimators.native import handed_over
from .._estimators.probabilities import check_trained
from .._families import family_of
from .._families.answering import is_model
from .._utils.optional import require
from .._utils.typing import Estimator
from ..defenses import PrivateBoostingClassifier, PrivateBoostingRegressor
from ._model_formats import load_booster, with_column_names
from ._models import allow_local_imports

# Before it, a crafted file could call functions that get_untrusted_types did not list.
MENDED_SKOPS = "0.15"
# They hold plain arrays, and loading them runs nothing that a file chooses.
OUR_TYPES = {
    f"{kind.__module__}.{kind.__name__}"
    for kind in (PrivateBoostingClassifier, PrivateBoostingRegressor)
}
# joblib unpacks these too, but would not tell what is left in them.
OPENERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def load_model(path: Path, trust: bool, *, whole: bool = False) -> Estimator:
    return with_column_names(handed_over(read_model(path, trust, whole=whole)))


def written_like(model: Any, source: Path, path: Path) -> bytes:
    """Return a file of the same kind as `source`, or of skops if `path` says so."""
    if path.suffix == ".skops" or zipfile.is_zipfile(source):
        return require("skops.io", "files", "Writing skops").dumps(model)
    if load_booster(source) is None:
        return pickle.dumps(model)  # joblib reads it too
    with TemporaryDirectory() as folder:
        family_of(model).save(model, own := Path(folder, path.name))
        return own.read_bytes()


def read_model(path: Path, trust: bool, *, whole: bool = False) -> Any:
    """Return it as it was saved. With `whole`, refuse a file that holds more."""
    if not path.is_file():
        raise ValueError(f"There is no file {str(path)!r}.")
    if (booster := load_booster(path)) is not None:
        return booster
    is_skops = zipfile.is_zipfile(path)
    if not is_skops and not trust:
        raise ValueError(
            f"{path.name} is not a skops file or a booster's, and loading a joblib or "
            "pickle file runs any code in it. Pass --trust if you know where it came "
            "from."
        )
    skops: Any = require("skops.io", "files", "Reading skops") if is_skops else None
    if trust:
        allow_local_imports()
    else:
        _check_skops_can_vouch(path)
    try:
        unknown, has_more = (
            skops.get_untrusted_types(file=path) if is_skops else [],
            False,
        )
        if not is_skops:
            model, has_more = _load_first(path)
        elif trust or OUR_TYPES.issuperset(unknown):
            model = skops.load(path, trusted=unknown)
    except Exception as error:
        raise ValueError(
            f"{path.name} could not be loaded ({type(error).__name__}: {error}). Use "
            "the library versions that saved it."
        ) from error
    if (unknown := sorted({*unknown} - OUR_TYPES)) and not trust:
        raise ValueError(
            f"{path.name} holds types that skops does not vouch for: "
            f"{', '.join(unknown)}. Pass --trust if you know where it came from."
        )
    if whole and has_more:
        raise ValueError(
            f"{path.name} goes on after its first object, as when two are dumped into "
            "one file, and the rest cannot be audited. Save the model alone."
        )
    if isinstance(model, str) or not is_model(estimator := handed_over(model)):
        raise ValueError(f"{path.name} holds a {type(model).__name__}, not a model.")
    check_trained(estimator, "Save it after training.")
    return model


def _load_first(path: Path) -> tuple[Any, bool]:
    """Return a pickle's first object, and whether more follows it."""
    with open(path, "rb") as file:
        opener = next(
            (o for m, o in OPENERS.items() if file.peek(6).startswith(m)), None
        )
        with opener(file) if opener else nullcontext(file) as stream:
            return joblib.load(stream), bool(stream.read(1))


def _check_skops_can_vouch(path: Path) -> None:
    from packaging.version import Version  # which skops requires
    from skops import __version__

    if Version(__version__) < Version(MENDED_SKOPS):
        raise ValueError(
            f"skops {__version__} has known holes in its check of a file, so loading "
            f'{path.name} could run code in it. Run pip install "skops>={MENDED_SKOPS}"'
            ", or pass --trust if you know where it came from."
        )
