import pytest
from compare.repos import Repo


@pytest.fixture
def repo(tmp_path, cli, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    return Repo(tmp_path / "my project", cli)
