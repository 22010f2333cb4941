"""Import optional packages where they are used."""

import importlib
from types import ModuleType


def require(package: str, extra: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        name = package.partition(".")[0]
        raise ImportError(
            f"{purpose} needs {name}, which is missing. In skmia's folder, run: "
            f'pip install ".[{extra}]"'
        ) from error
