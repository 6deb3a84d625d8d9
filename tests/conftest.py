import os

import pytest

pytest_plugins = [
    f"tests.support.{name}" for name in ("kafka", "site", "quick_site", "releases", "web")
]


@pytest.fixture(scope="session", autouse=True)
def _no_inherited_settings(tmp_path_factory):
    """A developer's own FILLGATE_LOG or credentials must never reach a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().startswith("FILLGATE_") and not name.startswith("FILLGATE_TEST_"):
                patch.delenv(name)
        patch.setenv("FILLGATE_STATE_DIR", str(tmp_path_factory.mktemp("state")))
        # The tests start hundreds of processes, and each would compile the package again.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture(autouse=True)
def _own_state_dir(tmp_path_factory, monkeypatch):
    """No test starts from another's snapshots."""
    monkeypatch.setenv("FILLGATE_STATE_DIR", str(tmp_path_factory.mktemp("state")))


def pytest_collection_modifyitems(items):
    """The slowest files start first, or one worker would be left with them at the end."""
    slow = ("test_on_kafka", "test_conformance", "/dashboard/", "test_first_release")
    items.sort(key=lambda item: not any(part in str(item.path) for part in slow))
