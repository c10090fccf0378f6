"""`--git` in containers, shallow clones and hooks."""

import pytest
from compare.repos import BENCH, WORK, Repo


@pytest.fixture
def outer(tmp_path, cli):
    """Its submodule has moved on since its last commit, and is a shallow clone if so asked."""

    def make(*cloning):
        inner, outer = Repo(tmp_path / "inner", cli), Repo(tmp_path / "outer", cli)
        inner.commit({"__init__.py": WORK.format(100)})
        allowed = "-c", "protocol.file.allow=always"
        outer.git(*allowed, "submodule", "add", inner.root.as_uri(), "lib")
        outer.commit({"benchmarks/bench_it.py": BENCH, ".gitignore": "__pycache__"})
        inner.commit({"__init__.py": WORK.format(10_000)})
        (outer.root / "lib").rename(tmp_path / "earlier")
        outer.git(*allowed, "clone", *cloning, inner.root.as_uri(), "lib")
        return outer

    return make


@pytest.mark.slow
def test_a_shallow_submodule_is_named_with_its_fetch(outer):
    repo = outer("--depth=1")
    said = repo.gate(status=2).stderr
    assert "submodule lib" in said
    repo.git("-c", "protocol.file.allow=always", *said.partition("first: git ")[2].split())
    assert repo.gate()["gate"]["outcome"] == "failed"


@pytest.mark.parametrize("is_worktree", [False, True])
@pytest.mark.slow
def test_from_a_hook_with_submodules(outer, is_worktree):
    repo = outer()
    variables = {"GIT_DIR": str(repo.root / ".git")} if is_worktree else {}
    assert repo.gate(env={"GIT_INDEX_FILE": ".git/index", **variables})["gate"]["outcome"] == "failed"


def test_a_checkout_with_another_owner(tmp_path, cli):
    repo = Repo(tmp_path / "project", cli)
    repo.commit({"benchmarks/bench_it.py": BENCH})
    distrustful = {
        "GIT_TEST_ASSUME_DIFFERENT_OWNER": "1",
        "GIT_CONFIG_GLOBAL": "/dev/null",
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    assert (
        f"git config --global --add safe.directory {repo.root}" in repo.gate(status=2, env=distrustful).stderr
    )
