"""Every front end makes the same request, and one table says which options go together."""

import shlex

import click
import pytest

import cyclebench as cb
from cyclebench.api.combinations import RULES, Needs
from cyclebench.api.keywords import Keywords, new_request
from cyclebench.cli import cyclebench
from cyclebench.cli.targets import request_of
from cyclebench.errors import UsageError

# How to give each option of the table, where its name alone does not.
WORDS = {
    "an event as --metric": "--metric instructions",
    "several --python": "--python a --python b",
    "several --toolchain": "--toolchain a --toolchain b",
    "several --gbench": "--gbench a --gbench b",
    "--asv": "--asv .",
    "--trials": "--trials 5",
    **{flag: f"{flag} x=1" for flag in ("--data", "--length", "--sweep")},
}


def command_of(verb):
    return cyclebench.get_command(click.Context(cyclebench), verb)


def parsed(verb, words):
    arguments = ["a..b", *words] if verb == "bisect" else list(words)
    with command_of(verb).make_context(verb, arguments) as context:
        own = ("as_json", "output", "commits")
        return request_of(verb, {name: value for name, value in context.params.items() if name not in own})


def words_for(name, verb):
    if name == verb:
        return []
    option = next((each for each in command_of(verb).params if name in each.opts), None)
    return shlex.split(WORDS.get(name, name if option is None or option.is_flag else f"{name} x"))


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: f"{rule.option}, {rule.other}")
def test_each_row_of_the_table_refuses_its_own_case(rule):
    verb = {"run": "run", "--emit": "run", "bisect": "bisect"}.get(rule.option, "compare")
    with pytest.raises(UsageError) as raised:
        if rule.option.endswith("="):
            cb.run("work.py", **{rule.option[:-1]: [1]})
        elif isinstance(rule, Needs):
            parsed(verb, words_for(rule.option, verb))
        else:
            parsed(verb, words_for(rule.option, verb) + words_for(rule.other, verb))
    assert raised.value.cause.startswith(rule.option) and raised.value.cause.endswith(rule.other)
    assert raised.value.remedy == rule.remedy


def test_the_command_line_and_the_keywords_make_equal_requests():
    words = "f.c --size 1K,2K --cflags '-O3 -g' --arg n=3 --events branches,page-faults --git main"
    words += " --build make --fail-above 2% --threshold 1% --budget 2 --seed 7 --label new --pytest 'a -k b'"
    assert parsed("compare", shlex.split(words)) == new_request(
        "compare",
        ["f.c"],
        sizes=[1024, 2048],
        cflags=["-O3", "-g"],
        arguments={"n": 3},
        events=["branches", "page-faults"],
        git="main",
        build="make",
        fail_above=0.02,
        threshold=0.01,
        budget=2,
        seed=7,
        label="new",
        pytest=["a", "-k", "b"],
    )


@pytest.mark.parametrize("verb", ["run", "compare", "bisect"])
def test_no_option_of_the_command_line_is_dropped(verb):
    own = {"as_json", "output", "commits", "targets", "statements", "snippets", "commands"}
    assert {each.name for each in command_of(verb).params} - own <= set(Keywords.__annotations__)


@pytest.mark.parametrize("keyword", ["git", "pattern", "emit", "fail_above"])
def test_a_function_refuses_the_keywords_of_other_front_ends(keyword):
    with pytest.raises(UsageError, match=f"there is no keyword '{keyword}'"):
        cb.run("work.py", **{keyword: "x"})
