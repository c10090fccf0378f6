import pytest
from compare.projects import Venv
from compare.repos import Repo


@pytest.fixture
def repo(tmp_path, cli, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    # These tests are about whose code runs, and that replicate would be most of their time.
    monkeypatch.setenv("CYCLEBENCH_DISABLE", "long-replicate")
    return Repo(tmp_path / "my project", cli)


@pytest.fixture
def venv(tmp_path):
    return Venv(tmp_path / "venv")
