import pytest
from compare.projects import Venv
from compare.repos import Repo


@pytest.fixture
def repo(tmp_path, cli, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    return Repo(tmp_path / "my project", cli)


@pytest.fixture
def venv(tmp_path):
    return Venv(tmp_path / "venv")
