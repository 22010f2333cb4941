"""`skmia strip`: the same model in a file that holds only what answering needs."""

import hashlib
from argparse import Namespace

from .._audit import fill
from .._stripping import strip_and_tell
from .._utils.files import atomic_write
from ._console import say
from ._model_files import read_model, written_like
from ._results import DONE


def strip(options: Namespace) -> int:
    source, path = options.model, options.file
    path = path / source.name if path.is_dir() else path
    model = read_model(source, options.trust)
    if path.exists() and path.samefile(source):
        raise ValueError(
            f"--out would overwrite {str(source)!r}, and stripping cannot be undone. "
            "Name another file."
        )
    smaller, account = strip_and_tell(model, options.step)
    content = written_like(smaller, source, path)
    with atomic_write(path, private=True) as file:
        file.write(content)
    digest = hashlib.sha256(content).hexdigest()
    ending = (
        f"Wrote {path} ({len(content):,} bytes, SHA-256 {digest}). "
        "That alone does not clear it: run skmia audit-model on it with --access model."
    )
    say("\n\n".join(map(fill, [*account.done, *account.left, ending])))
    return DONE
