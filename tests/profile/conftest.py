import pytest
from compare.repos import Repo

from cyclebench import _core

collect_ignore_glob = [] if hasattr(_core, "start_profile") else ["*"]


@pytest.fixture
def repo(tmp_path, cli):
    return Repo(tmp_path / "my project", cli)
