import pytest

from tests.recipes import FIXTURES


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    pytest.importorskip("tabpfn")
    from tests.fixtures.v2_checkpoint import save_v2

    return {
        "v2": save_v2(tmp_path_factory.mktemp("weights"), 30, emsize=24, nlayers=2),
        "v3.5": str(FIXTURES / "tiny-tabpfn-v3.5.ckpt"),
    }
