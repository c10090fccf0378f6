"""Which revision `cyclebench gate` compares with, in real clones."""

import json

import pytest

from cyclebench.errors import UsageError
from cyclebench.sides import git
from cyclebench.sides.base import default_base, named_base


def head(repo):
    return repo.git("rev-parse", "HEAD").strip()


def add_commits(repo, count, message="change"):
    for _ in range(count):
        repo.git("commit", "-q", "--allow-empty", "-m", message)
    return head(repo)


@pytest.fixture
def fork_point(repo):
    """`feature` has left main there, and both have gone on for further than a first deepening reaches."""
    commit = add_commits(repo, 2)
    repo.git("checkout", "-qb", "feature")
    add_commits(repo, 1, "Slower\n\nAccept-slowdown: parse\n\n* A squashed commit\n\nCo-authored-by: x")
    add_commits(repo, 20, "On the branch")
    repo.git("checkout", "-q", "main")
    add_commits(repo, 20)
    return commit


def clone(repo, *options):
    folder = repo.root.parent / "clone"
    repo.git("clone", "-q", *options, repo.root.as_uri(), str(folder))
    return folder


def test_the_base_is_where_the_branch_left_the_default_one(repo, fork_point):
    repo.git("checkout", "-q", "feature")
    base = default_base(repo.root)
    assert base.revision == fork_point and "default branch, main" in base.description


def test_a_shallow_clone_is_deepened_to_the_base_and_so_has_its_trailers(repo, fork_point):
    folder = clone(repo, "--depth=1", "--branch=feature")
    assert default_base(folder).revision == fork_point
    assert git.trailers(folder, "Accept-slowdown", fork_point, "HEAD") == ["parse"]


def test_a_pull_requests_merge_is_compared_with_the_tip_of_its_target(repo, fork_point, monkeypatch):
    target = "release/$(1);x"
    repo.git("checkout", "-qb", target)
    tip = add_commits(repo, 1)
    repo.git("checkout", "-qb", "merged")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "feature")
    repo.git("checkout", "-q", target)
    add_commits(repo, 1)
    folder = clone(repo, "--depth=1", "--branch=merged")
    monkeypatch.setenv("GITHUB_BASE_REF", target)
    base = default_base(folder)
    assert base.revision == tip and "pull request's target" in base.description
    assert git.trailers(folder, "Accept-slowdown", tip, "HEAD") == ["parse"]


def test_a_push_to_the_default_branch_is_compared_with_what_was_there(repo, monkeypatch, tmp_path):
    before = add_commits(repo, 2)
    add_commits(repo, 3)
    folder = clone(repo, "--depth=1")
    assert "give HEAD~1" in default_base(folder).description
    (tmp_path / "event.json").write_text(json.dumps({"before": before}))
    monkeypatch.setenv("GITHUB_EVENT_NAME", "push")
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
    assert git.find_commit(folder, default_base(folder).revision) == before


@pytest.mark.parametrize("name", ["main", "origin/main", "v1", "HEAD~2", "the hash"])
def test_a_revision_that_a_shallow_clone_lacks_is_fetched(repo, name):
    wanted = add_commits(repo, 2)
    repo.git("tag", "v1")
    repo.git("checkout", "-qb", "feature")
    add_commits(repo, 2)
    folder = clone(repo, "--depth=1", "--branch=feature")
    assert (
        git.find_commit(folder, named_base(folder, wanted if name == "the hash" else name).revision) == wanted
    )


def test_a_clone_that_cannot_be_deepened_gets_no_base(repo, fork_point):
    folder = clone(repo, "--depth=1", "--no-single-branch", "--branch=feature")
    repo.root.rename(repo.root.with_name("gone"))
    with pytest.raises(UsageError, match="too shallow"):
        default_base(folder)


def test_a_revision_that_nobody_has_is_refused(repo):
    add_commits(repo, 1)
    with pytest.raises(UsageError, match="knows no revision"):
        named_base(clone(repo, "--depth=1"), "--upload-pack=touch x")
