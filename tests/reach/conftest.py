import pytest
from compare.repos import Repo

from cyclebench.api.discovery import discover
from cyclebench.api.keywords import new_request
from cyclebench.api.pipeline import result_for
from cyclebench.api.runners import open_runner
from cyclebench.api.sides import make_sides


class Project(Repo):
    def discover(self, *targets, **keywords):
        """What a gate against HEAD would measure. Nothing is timed."""
        request = new_request("compare", targets, **{"git": "HEAD", "fail_above": "2%", **keywords})
        with open_runner(request, result_for(request), None) as runner:
            return discover(request, make_sides(request, runner), runner)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        self.write({name: text.replace(old, new)})


@pytest.fixture
def project(tmp_path, cli, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    made = Project(tmp_path / "my project", cli)
    monkeypatch.chdir(made.root)
    return made
