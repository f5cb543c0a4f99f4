"""No test falls back unless it asks to, and none touches the user's kernel cache."""

import pytest


@pytest.fixture(scope="session", autouse=True)
def _environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIGA_STRICT", "1")
        patch.setenv("TIGA_CACHE_DIR", str(tmp_path_factory.mktemp("kernels")))
        yield


@pytest.fixture
def lenient(monkeypatch):
    """Lets an edge() that cannot be compiled run eagerly."""
    monkeypatch.delenv("TIGA_STRICT")
