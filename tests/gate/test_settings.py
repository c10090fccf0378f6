"""A project's settings, and the whole command."""

import json

import pytest
from compare.repos import codes

from cyclebench.cli import cyclebench
from cyclebench.errors import UsageError
from cyclebench.targets.patterns import matches

LIBRARY = "def work():\n    return sum(range({}))\n\ndef other():\n    return sum(range({}))\n"
PROJECT = {
    "lib.py": LIBRARY.format(2000, 2000),
    "benchmarks/speed.py": "import lib\ndef bench_work(): lib.work()\ndef bench_other(): lib.other()\n",
}


@pytest.fixture
def request_for(repo, monkeypatch):
    """Gives the request that the command makes, with these files in the working tree."""
    repo.commit(PROJECT)
    monkeypatch.chdir(repo.root)
    monkeypatch.setattr("cyclebench.cli.gate.do_job", lambda request, *_: request)

    def request(files, *arguments):
        for name, text in files.items():
            (repo.root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return cyclebench.main(["gate", *arguments], standalone_mode=False)

    return request


def test_with_nothing_given_it_finds_the_suite_and_the_base_and_says_so(
    request_for, repo, capsys, monkeypatch
):
    monkeypatch.chdir(repo.root / "benchmarks")
    request, said = request_for({}), capsys.readouterr().err
    assert request.criteria.limit == 0.05 and request.revisions == (repo.git("rev-parse", "HEAD").strip(),)
    assert "merge base with the default branch, main" in said and "benchmarks/speed.py" in said


def test_the_output_is_written_where_it_was_typed(request_for, repo, monkeypatch):
    monkeypatch.chdir(repo.root / "benchmarks")
    request = request_for({}, "-o", "it.json", "--", "main")
    assert str(request.output) == str(repo.root / "benchmarks" / "it.json")


@pytest.mark.parametrize(
    ("name", "start"), [("pyproject.toml", "[tool.cyclebench]\n"), ("cyclebench.toml", "")]
)
def test_settings_are_options_and_the_command_line_overrides_them(request_for, name, start):
    text = f'{start}fail-above = "2%"\nall = true\nexclude = ["a", "-b"]\nbudget = 3\ncommand = "true"\nshell = true\n'
    request = request_for({name: text})
    assert (request.criteria.limit, request.measures_all, request.settings.budget_s) == (0.02, True, 3)
    assert list(request.target_options.excluded) == ["a", "-b"] and request.target_options.shell
    request = request_for({}, "-k", "main", "main", "benchmarks", "--fail-above", "9%", "--exclude", "c")
    assert (request.criteria.limit, request.revisions, request.target_options.pattern) == (
        0.09,
        ("main",),
        "main",
    )
    assert list(request.target_options.excluded) == ["c"] and [each.option for each in request.named] != [
        "--command"
    ]


def test_a_file_as_windows_saves_it_reads_the_same(request_for):
    text = '\ufefffail-above = " 2 %"\r\n[limits]\r\n"*work" = "10%"\r\n'
    request = request_for({"cyclebench.toml": text})
    assert request.criteria.limit == 0.02 and request.rules.limits.own == [("*work", 0.1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '# fail_above = 1\nfail_above = "2%"',
            "pyproject.toml:4: there is no setting 'fail_above'; did you mean 'fail-above'",
        ),
        ('fail-above = "two"', "pyproject.toml:3: fail-above: 'two' is not a number"),
        ("fail-above = 0.05", "pyproject.toml:3: .*bare number"),
        ('all = "yes"', "pyproject.toml:3: .*true or false"),
        ('inputs = "colt"', "pyproject.toml:3: inputs: .*'cold'"),
        ("jobs = 0\nseed = 1", "pyproject.toml:3: jobs: 0 jobs is out of range"),
        ('build = ["a", "b"]', "pyproject.toml:3: build takes one value"),
        ('[tool.cyclebench.limits]\n"*a*" = "lots"', "pyproject.toml:4: 'lots' is not a number"),
        ('[tool.cyclebench.limits]\na.b = "1%"', "pyproject.toml:4: .*put it in quotes"),
        ('[tool.cyclebench.limit]\na = "1%"', "pyproject.toml:3: .*did you mean 'limits'"),
        ("fail-above = 2%", r"not valid TOML: .*line 3"),
        ("[tool.cycle-bench]", "put them under"),
        ("[tool.cyclebnch]", "put them under"),
        ("list = true", "pyproject.toml:3: .*would switch the gate off"),
    ],
)
def test_a_bad_setting_is_refused_with_its_place(request_for, text, message):
    with pytest.raises(UsageError, match=message):
        request_for({"pyproject.toml": f"[project]\n[tool.cyclebench]\n{text}\n"})


def test_settings_in_two_files_or_in_utf_16_are_refused(request_for):
    with pytest.raises(UsageError, match="not UTF-8"):
        request_for({"cyclebench.toml": "all = true".encode("utf-16")})
    with pytest.raises(UsageError, match="both"):
        request_for({"cyclebench.toml": "", "pyproject.toml": "[tool.cyclebench]"})


def test_compare_reads_no_settings(repo, cli):
    repo.commit({**PROJECT, "cyclebench.toml": 'exclude = "work"\nnonsense = 1'})
    assert "bench_work" in cli("compare", "--git", "HEAD", "benchmarks", "--list", cwd=repo.root).stdout


def test_a_change_that_only_loosens_a_limit_is_told(repo, cli):
    repo.commit({**PROJECT, "cyclebench.toml": 'fail-above = "2%"'})
    repo.write({"cyclebench.toml": 'fail-above = "4%"\nexclude = "none"\n[limits]\n"*work" = "1%"'})
    first_lines = cli("gate", cwd=repo.root).stdout.splitlines()[:3]
    assert first_lines[1:] == [
        "This change itself loosens the gate's limit from 2.00% to 4.0%.",
        "This change itself edits the gate's settings: exclude.",
    ]


def test_a_pattern_that_matches_nothing_is_told(repo, cli):
    repo.commit({**PROJECT, "cyclebench.toml": '[limits]\n"*wrok" = "1%"\n"bench_w*" = "2%"'})
    repo.write({"README.md": "New."})
    lines = cli("gate", "--accept", "wokr", "--accept", "work", cwd=repo.root).stdout.splitlines()
    assert [each.partition(" matches no benchmark")[0] for each in lines[1:3]] == [
        "The accepted pattern 'wokr'",
        "The limit for '*wrok'",
    ]
    assert sum("matches no benchmark" in each for each in lines) == 2


@pytest.mark.parametrize(
    ("pattern", "is_match"),
    [("test_*[Fast]", True), ("*[NotFast]*", False), ("[Fast]", True), ("*[F*]", True)],
)
def test_brackets_in_a_pattern_stand_for_themselves(pattern, is_match):
    assert matches("test_read[Fast]", "bench.py::test_read[Fast]", pattern) == is_match


@pytest.mark.slow
def test_each_benchmark_is_judged_by_its_own_limit_in_one_run_and_in_shards(repo, cli):
    repo.commit(
        {**PROJECT, "cyclebench.toml": 'fail-above = "50%"\n[limits]\n"*work" = "2000%"\n"*" = "60%"'}
    )
    repo.git("checkout", "-qb", "feature")
    repo.commit({"lib.py": LIBRARY.format(6000, 6000)})
    document = json.loads(cli("gate", "--json", cwd=repo.root, status=1).stdout)
    assert [(each["limit"], each["verdict"]) for each in document["comparisons"]] == [
        (20, "slower"),
        (0.6, "slower"),
    ]
    assert document["gate"]["tripped"] == [1] and "settings-changed" not in codes(document)
    for shard in (1, 2):
        cli("gate", "--shard", f"{shard}/2", "-o", "../{shard}.json", cwd=repo.root, status=None)
    report = cli("merge", "1.json", "2.json", status=1).stdout
    assert "1 of 2 is over its own limit" in report and "slower, under its 2,000% limit" in report
