"""Lets the snippets in the README and the guide run as tests."""

import warnings

import pytest

from skmia.exceptions import ReliabilityWarning
from tests.recipes import FIXTURES

# These need an optional package merely to be imported, and hold no examples.
collect_ignore = [
    "tests/fixtures",
    "skmia/neural/_loop.py",
    "skmia/neural/_stack.py",
    "skmia/uncertainty/_sampling.py",
    "skmia/defenses/_opacus.py",
    "skmia/defenses/_penalties.py",
    "skmia/defenses/_private_module.py",
    "skmia/_shadow/_dask.py",
    "skmia/_engines/tabpfn",
]
NEEDS = {
    "tabpfn": "tabpfn",
    "defend": "opacus",
    "uncertainty": "torch",
    "scale": "distributed",
}


@pytest.fixture(autouse=True)
def snippet_surroundings(request):
    path = request.node.path
    if path.suffix in (".rst", ".md"):
        if path.stem in NEEDS:
            pytest.importorskip(NEEDS[path.stem])
        request.getfixturevalue("monkeypatch").chdir(
            request.getfixturevalue("tmp_path")
        )
        names = request.getfixturevalue("doctest_namespace")
        names["checkpoint"] = str(FIXTURES / "tiny-tabpfn-v3.5.ckpt")
        warnings.simplefilter("ignore", ReliabilityWarning)
