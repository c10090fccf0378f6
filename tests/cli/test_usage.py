import getpass
import json
import re
import shlex
import socket

import click
import pytest
from helpers import only

from cyclebench.cli import VERBS, cyclebench
from cyclebench.cli.output import GROUPS, OTHER

MOST_UNGROUPED = 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "nothing to measure"),
        (["run", "wrok.py"], "work.py"),
        (["run", "work.py:bench_ti"], "bench_it"),
        (["run", "empty.py"], "bench_*"),
        (["run", "no.such.module:f"], "no.such.module"),
        (["run", "work.py", "-k", "zzz"], "zzz"),
        (["run", "-c", "1 +"], "not valid Python"),
        (["run", "-c", "1", "--size", "64..1000000G"], "size"),
        (["run", "-c", "1", "--trials", "99999999999"], "1,000,000"),
        (["run", "-c", "1", "--budget", "0"], "0"),
        (["run", "-c", "1", "--cpus", "4000"], "allowed"),
        (["run", "-c", "1", "--events", "instrucions"], "instructions"),
        (["run", "-c", "1", "--frobnicate"], "--help"),
        (["compare", "-c", "1"], "two targets"),
        (["compare", "-c", "1", "-c", "2", "--fail-above", "0,5%"], "comma"),
        (["compare", "-c", "1", "-c", "2", "--fail-unresolved"], "--fail-above"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(cli, write, arguments, message):
    write("work.py", "def bench_it(): pass")
    write("empty.py", "")
    done = cli(*arguments, status=2)
    assert message in only(done.stderr.splitlines()) and not done.stdout


def test_a_file_that_does_not_import_shows_its_traceback(cli, write):
    write("broken.py", "def bench_it(): pass\nimport no_such_module")
    assert "no_such_module" in cli("run", "broken.py", status=2).stderr


def test_names_and_labels_are_kept_exactly(cli, tmp_path):
    names = [f"'{'x' * 300}{end}'" for end in "ab"] + ["'a/b \"漢字\" [red] <b> =1+1'"]
    statements = [word for name in names for word in ("-c", name)]
    german = {"LC_ALL": "de_DE.UTF-8"}
    table = cli(
        "run", *statements, "--budget", 0.02, "--label", "[bold]µ", "-o", "out.json", env=german
    ).stdout
    saved = json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))
    assert [each["name"] for each in saved["benchmarks"]] == names and saved["label"] == "[bold]µ"
    assert all(text in table for text in [*names, "[bold]µ"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.json"]


def test_the_document_has_every_list_and_names_no_user_or_host(document):
    result = document("run", "-c", "1", "--seed", 5, budget=0.02)
    assert (result["format"], result["version"], result["machine"]["seed"]) == ("cyclebench", 1, 5)
    assert [result[key] for key in ("fits", "comparisons", "regions", "links")] == [[]] * 4
    for secret in (socket.gethostname(), getpass.getuser()):
        assert not any(mark + secret in json.dumps(result) for mark in '"/')


def command_of(verb):
    return cyclebench.get_command(click.Context(cyclebench), verb)


def examples_in(text):
    return [
        shlex.split(line)
        for line in re.findall(r"^ +cyclebench (\w+ .*)$", text.partition("Example")[2], re.M)
    ]


@pytest.mark.parametrize("verb", [each for each in VERBS if len(command_of(each).params) > MOST_UNGROUPED])
def test_help_lists_every_option_once_in_a_named_group(cli, verb):
    _, *parts = re.split(r"^(\S.*):\n", cli(verb, "--help").stdout, flags=re.M)
    listed = {
        title: re.findall(r"^  (?:-\w, )?(-[\w-]+)", rows, re.M)
        for title, rows in zip(parts[::2], parts[1::2], strict=True)
    }
    assert set(listed) <= set(GROUPS) and listed.pop(OTHER) == ["--help"]
    options = [each for each in command_of(verb).params if isinstance(each, click.Option) and not each.hidden]
    assert sorted(name for names in listed.values() for name in names) == sorted(
        each.opts[-1] for each in options
    )
    assert all(each.help for each in options)


@pytest.mark.parametrize("verb", ["run", "compare", "bisect", "pong", "report"])
def test_the_examples_in_help_parse(cli, verb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = examples_in(cli(verb, "--help").stdout)
    assert examples
    for name, *arguments in examples:
        assert name == verb
        command_of(verb).make_context(verb, arguments)


@pytest.mark.parametrize("verb", ["run", "compare"])
def test_the_first_example_runs_in_an_empty_folder(cli, verb):
    example = examples_in(cli(verb, "--help").stdout)[0]
    assert example[example.index("-c") + 1] in cli(*example).stdout
