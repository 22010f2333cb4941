"""Tell a model's file by its first bytes, and read ONNX and the boosters' own formats.

These hold trees and numbers but no code, so they need no trust.
"""

import importlib
import re
import zipfile
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from .._families import FAMILIES, Family, family_of, onnx
from .._utils.typing import Estimator

UNSUPPORTED = {
    rb"\x89HDF": "an HDF5 file, as Keras writes",
    rb"(?s).*<PMML": "a PMML model",
    rb"RD[XA][23]\n|[XA]\n\x00\x00\x00[\x02\x03]": "an R object",
    rb"\x80\x02\x8a\nl\xfc\x9cF": "a PyTorch file",
    rb'(?s).{3}\x00{5}\{"': "a safetensors file",
    rb'\s*\{\s*"name"\s*:\s*"tree"|\[\s*\{\s*"nodeid"|booster\[0\]|0:\[': (
        "a booster's dump, which cannot be loaded again (save_model's files can)"
    ),
    rb"\s*[{\[]\s*[\"{]": "JSON, but no model of XGBoost or CatBoost",
}
UNSUPPORTED_SUFFIXES = {
    ".rds": "an R object",
    ".rdata": "an R object",
    ".rda": "an R object",
    ".tflite": "a TensorFlow model",
    ".pb": "a TensorFlow model",
    ".mlmodel": "a Core ML model",
}
# By the name of a file in the archive.
UNSUPPORTED_ARCHIVES = {
    "data.pkl": "a PyTorch file",
    "model.weights.h5": "a Keras model",
    "model.ini": "an H2O model",
}


def load_booster(path: Path) -> Any:
    """Return None if the file may be skops' or a pickle; refuse other formats."""
    with open(path, "rb") as file:
        start = file.read(1000)
    if path.suffix.lower() == ".onnx" or re.match(onnx.FILE_MARK, start):
        return onnx.read(path)
    for family in FAMILIES:
        if family.file_mark and re.match(family.file_mark, start):
            return _read(path, family)
    if kind := _unsupported_kind(path, start):
        raise ValueError(
            f"{path.name} is {kind}. skmia reads skops, joblib and pickle files, and "
            "the model files of ONNX, XGBoost, LightGBM and CatBoost. For any other, "
            "write its probabilities beside the training and the test rows, and run "
            "skmia audit-predictions."
        )
    return None


def with_column_names(model: Estimator) -> Estimator:
    """Give its columns' names the attribute that all other models use."""
    names = family_of(model).column_names(model)
    if names and not hasattr(model, "feature_names_in_"):
        model.feature_names_in_ = np.array(names, dtype=object)
    return model


def _unsupported_kind(path: Path, start: bytes) -> str | None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
        kinds = [kind for name, kind in UNSUPPORTED_ARCHIVES.items() if name in names]
    else:
        kinds = [kind for mark, kind in UNSUPPORTED.items() if re.match(mark, start)]
    return kinds[0] if kinds else UNSUPPORTED_SUFFIXES.get(path.suffix.lower())


def _read(path: Path, family: Family) -> Any:
    library, module = family.library, _import(family.library, path)
    try:
        return family.load(module, path)
    except Exception as error:
        reason = str(error).partition("\n")[0][:200]
        raise ValueError(
            f"{path.name} could not be loaded by {library} {module.__version__} "
            f"({reason}). Save it again with save_model, or use the version that did."
        ) from error


def _import(library: str, path: Path) -> ModuleType:
    try:
        return importlib.import_module(library)
    except ImportError as error:
        raise ImportError(
            f"{path.name} is a model of {library}, which is missing. Run: pip install "
            f"{library}"
        ) from error
