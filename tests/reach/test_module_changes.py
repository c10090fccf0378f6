"""How two versions of a Python file differ."""

import textwrap

import pytest

from cyclebench.reach.module_changes import ModuleChange, compare_modules


def change(old, new):
    return compare_modules(textwrap.dedent(old).encode(), textwrap.dedent(new).encode())


def names(found):
    return [each.name for each in found.new]


@pytest.mark.parametrize(
    "new",
    [
        "# A comment.\nimport os, re\nN = 1\ndef f(x):\n    return x+1  # Another.\ndef g(): pass",
        "import os, re\r\nN = (1)\r\n\r\n\r\ndef f(\r\n    x,\r\n):\r\n    return (x + 1)\r\ndef g(): pass",
        "\ufeffimport re\nimport os\ndef g(): pass\ndef f(x): return x + 0x1\nN = 1",
    ],
)
def test_comments_formatting_and_the_order_of_plain_definitions_are_no_change(new):
    assert change("import os, re\nN = 1\ndef f(x): return x + 1\ndef g(): pass", new) == ModuleChange()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("def f(): return 1", "def f(): return 2", ["f"]),
        ("def f(): return 1", "def f(): return 1.0", ["f"]),
        ("def f(n=1): pass", "def f(n=2): pass", ["f"]),
        ("def f(): pass", "@functools.cache\ndef f(): pass", ["f"]),
        ("def f(): pass", "async def f(): pass", ["f"]),
        ("", "def f(): pass", ["f"]),
        ("class A(B):\n def f(s): return 1", "class A(B):\n def f(s): return 2", ["A.f"]),
        ("@d\ndef f(): return 1", "@d\ndef f(): return 2", ["f"]),
        ("def f():\n def g(): return 1", "def f():\n def g(): return 2", ["f.g"]),
        ("def f(): return lambda: 1", "def f(): return lambda: 2", ["f"]),
        ("def f():\n if a: b()\n c()", "def f():\n if a:\n  b()\n  c()", ["f"]),
        (
            "if a:\n def f(): return 1\nelse:\n def f(): return 2",
            "if a:\n def f(): return 1\nelse:\n def f(): 3",
            ["f"],
        ),
    ],
)
def test_a_changed_function_does_not_change_the_import(old, new, expected):
    found = change(old, new)
    assert (names(found), found.changes_import) == (expected, False)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("P = re.compile('a')", "P = re.compile('b')"),
        ("class A:\n N = 1", "class A:\n N = 2"),
        ("class A(B): pass", "class A(C): pass"),
        ("def f(): pass", "@register\ndef f(): pass"),
        ("def f(n=g()): pass", "def f(n=h()): pass"),
        ("class A:\n x = 1", "class A:\n x = 1\n def __eq__(s, o): pass"),
        ("", "gc.set_threshold(1)"),
        ("N = 1\ng(N)\nN = 2", "N = 2\ng(N)\nN = 1"),
        ("from a import *", "from b import *"),
        ("", "from __future__ import annotations"),
        ("f = lambda: 1", "f = lambda: 2"),
        ("a()\nb()", "b()\na()"),
        ("def f(): pass\nfrom fast import f", "from fast import f\ndef f(): pass"),
        ("class A(Model):\n x: int", "class A(Model):\n x: str"),
        ("@validated\ndef f(x: int): pass", "@validated\ndef f(x: str): pass"),
    ],
)
def test_what_may_do_something_at_import(old, new):
    assert change(old, new).changes_import


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("N = 1 << 4", "N = 1 << 5", {"N"}),
        ("N: int = 1\nM = 1", "N: int = 2\nM = 1", {"N"}),
        ("from a import f", "from b import f", {"f"}),
        ("import a as b", "import c as b", {"b"}),
        ("__all__ = ['f']", "__all__ = ['f', 'g']", {"g", "__all__"}),
    ],
)
def test_a_literal_or_an_imported_name_is_a_value(old, new, expected):
    found = change(old, new)
    assert (found.values, found.changes_import) == (expected, False)


def test_docstrings_and_annotations_are_told_apart_from_code():
    assert change("def f(): 'a'; g()", "def f(): 'b'; g()") == ModuleChange(changes_docstrings=True)
    assert change("class A(B): 'a'", "class A(B): 'b'") == ModuleChange(changes_docstrings=True)
    assert change("def f(x): pass", "def f(x: int) -> None: pass") == ModuleChange(changes_annotations=True)
    assert change("", "if TYPE_CHECKING:\n import a") == ModuleChange(changes_annotations=True)


def test_the_changed_statements_include_what_they_guard_but_no_error_path():
    old = """\
    def f(n):
        if n % 9 == 0:
            compact()
        return n
    """
    new = """\
    def f(n):
        if n % 7 == 0:
            compact()
        if n < 0:
            message = "no"
            raise ValueError(message)
        return n
    """
    (function,) = change(old, new).new
    assert [each.start for each in function.statements] == [2, 3, 4]


def test_a_file_that_cannot_be_parsed_has_no_finer_change():
    assert change("x = 1", "x = (") is None
