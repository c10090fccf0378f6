"""Shards, merging, resuming and time limits, through the real front ends on a simulated host."""

import json

import pytest
from helpers import codes
from simulated.host import Body, SimulatedHost

import cyclebench as cb
from cyclebench.cli import cyclebench
from cyclebench.cli.progress import ShownProgress
from cyclebench.signals import TimeUp

NAMES = [f"body{number}" for number in range(5)]
RUN = ["run", *(word for name in NAMES for word in ("-c", name))]
GATE = ["compare", "-c", "body0", "-c", "body1", "--fail-above", "2%"]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Gives the status, the document and the names that were loaded. `hook` is called as each replicate starts."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cyclebench.api.ledger.WORK_PER_SAVE", 0)

    def run(*words, hook=bool):
        host, loaded = SimulatedHost(dict.fromkeys(NAMES, Body(3000))), set()
        start = host.start

        def noted_start(sides, *arguments, **options):
            hook(sides[0].name)
            loaded.update(each.name for each in sides.values())
            return start(sides, *arguments, **options)

        host.start = noted_start
        with host.installed():
            status = cyclebench.main([*map(str, words), "--json"], standalone_mode=False)
        return status, json.loads(capsys.readouterr().out), loaded

    return run


def ids(document):
    return [each["id"] for each in document["benchmarks"]]


def raising(error, at):
    def hook(name):
        if name == at:
            raise error

    return hook


def test_shards_merge_in_the_suites_order_with_each_benchmarks_machine(command):
    for number in range(1, 8):  # Two of them are empty.
        assert command(*RUN, "--shard", f"{number}/7", "-o", "part{shard}.json")[0] == 0
    status, merged, _ = command("merge", *(f"part{number}.json" for number in range(7, 0, -1)))
    assert (status, ids(merged), merged["missing"]) == (0, NAMES, [])
    assert len(merged["machines"]) == 7
    assert sorted(each["machine"] for each in merged["benchmarks"]) == [0, 1, 2, 3, 4]
    in_steps = cb.merge(
        cb.merge("part1.json", "part7.json"), *(cb.load(f"part{each}.json") for each in range(2, 7))
    )
    assert [each.id for each in in_steps.benchmarks] == NAMES and not in_steps.notices


@pytest.mark.parametrize("kept", [1, 2])
def test_a_gate_with_a_missing_shard_does_not_pass_even_if_that_shard_is_empty(command, kept):
    for number in (1, 2):
        assert command(*GATE, "--shard", f"{number}/2", "-o", "{shard}.json")[0] == 0
    assert command("merge", "1.json", "2.json")[1]["gate"]["outcome"] == "passed"
    status, merged, _ = command("merge", f"{kept}.json")
    assert (status, merged["gate"]["outcome"], codes(merged)) == (3, "undecided", {"missing-shard"})
    assert merged["missing"] == merged["gate"]["not_compared"] == ([] if kept == 1 else NAMES[:2])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (["--shard", "1/2"], "shard 1 comes more than once"),
        (["--shard", "2/3"], "splits into"),
        (["--shard", "2/2", "--seed", 1], r"other settings \(seed\)"),
        (["--shard", "2/2", "--exclude", "body4"], r"other settings \(exclude\)"),
    ],
)
def test_merge_refuses_what_is_not_one_job(command, second, message):
    command(*RUN, "--shard", "1/2", "-o", "a.json")
    command(*RUN, *second, "-o", "b.json")
    with pytest.raises(cb.CyclebenchError, match=message):
        cb.merge("a.json", "b.json")
    with pytest.raises(cb.CyclebenchError, match="not a shard's result"):
        cb.merge("a.json", cb.Result())


def test_the_file_is_up_to_date_at_every_moment_and_a_resumed_run_measures_only_the_rest(command, tmp_path):
    seen = {}
    command(*RUN, "-o", "r.json", hook=lambda name: seen.update({name: (tmp_path / "r.json").read_bytes()}))
    for at, name in enumerate(NAMES):
        killed = json.loads(seen[name])
        assert (ids(killed), killed["missing"], codes(killed)) == (NAMES[:at], NAMES[at:], {"interrupted"})
    (tmp_path / "r.json").write_bytes(seen["body3"])
    assert command("merge", "r.json")[0] == 3
    status, resumed, loaded = command(*RUN, "-o", "r.json", "--resume", "--jobs", 1, "--time-limit", 999)
    assert (status, ids(resumed), resumed["notices"], loaded) == (0, NAMES, [], {"body3", "body4"})
    assert command(*RUN, "-o", "r.json", "--resume")[2] == set()


def test_a_gate_replaces_an_earlier_pass_before_it_measures_anything(command, tmp_path):
    seen = []
    assert command(*GATE, "-o", "r.json")[0] == 0
    command(*GATE, "-o", "r.json", hook=lambda _: seen.append(cb.load(tmp_path / "r.json").gate))
    assert {(each.outcome, each.passed) for each in seen} == {("undecided", False)}


def test_resume_refuses_other_settings_or_code_and_leaves_the_file(command, tmp_path, write):
    write("lib.py", "x = 1")
    assert command(*RUN, "-o", "r.json", "--resume", hook=raising(KeyboardInterrupt, "body2"))[0] == 130
    before = (tmp_path / "r.json").read_bytes()
    with pytest.raises(cb.CyclebenchError, match=r"other settings \(budget\)"):
        command(*RUN, "-o", "r.json", "--resume", "--budget", 1)
    write("lib.py", "x = 2")
    with pytest.raises(cb.CyclebenchError, match="other code"):
        command(*RUN, "-o", "r.json", "--resume")
    assert (tmp_path / "r.json").read_bytes() == before


def test_what_is_unfinished_at_the_time_limit_is_missing_and_gives_status_3(command):
    status, document, _ = command(*RUN, "--time-limit", 999, "-o", "r.json", hook=raising(TimeUp, "body2"))
    assert (status, ids(document), document["missing"]) == (3, NAMES[:2], NAMES[2:])
    assert "time limit of 999 s" in cb.load("r.json").notices[0].message


def test_a_listing_measures_nothing_and_leaves_the_output_file(command, write):
    path = write("r.json", "earlier")
    status, listed, loaded = command(
        *RUN, "--list", "--exclude", "1", "--exclude", "b*3", "--exclude", "*4", "-o", path
    )
    assert (status, listed["missing"], loaded, path.read_text()) == (0, ["body0", "body2"], set(), "earlier")


def test_progress_says_what_is_decided_what_is_left_and_for_how_long(monkeypatch, capsys):
    monkeypatch.setattr("time.monotonic", lambda: 0.0)
    progress = ShownProgress(is_terminal=True)
    progress.begin("building")
    assert progress.text(7) == "[7 s] building"
    progress.count(100, 300)
    progress.count(200, 200)
    progress.step("test_a")
    progress.found(cb.Comparison(baseline="b", candidate="b", ratio=cb.Figure(1.05, 1.04, 1.06, "paired")))
    bar = "[##########----------]"
    assert progress.text(60) == f"[60 s] {bar} 200 decided, 200 left, 1 slower, about 2 min to go: test_a"
    progress.count(399, 1)
    assert "to go" not in progress.text(60), "the last one has already taken longer than that"
    assert capsys.readouterr().err.endswith("Slower: b, +5.0%\n")


def test_a_shard_that_has_lost_its_comparisons_is_refused(command):
    command(*GATE, "--shard", "1/1", "-o", "1.json")
    edited = cb.load("1.json")
    edited.comparisons = []
    with pytest.raises(cb.CyclebenchError, match="lacks comparisons"):
        cb.merge(edited)


def test_resume_refuses_a_changed_script_or_new_data_that_the_code_names(repo):
    repo.commit({"bench.py": "import os\ndef bench_it(): os.path.exists('conf/n.txt')"})
    repo.write({"conf/n.txt": "1", "../run.sh": "true"})
    for name, words in (
        ("conf/n.txt", ["--git", "HEAD", "bench.py"]),
        ("../run.sh", ["--command", "sh ../run.sh", "--command", "true"]),
    ):
        arguments = "compare", *words, "--budget", 0.1, "-o", "../r.json"
        repo.cli(*arguments, cwd=repo.root)
        repo.write({name: ":"})
        assert "other code" in repo.cli(*arguments, "--resume", cwd=repo.root, status=2).stderr
