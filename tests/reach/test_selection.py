"""A gate measures the benchmarks that a change can reach, and only those."""

import sqlite3

import pytest

LIBRARY = {
    "lib/__init__.py": "",
    "lib/text.py": '''
import functools, os, re

WIDTH = 10
UNUSED = 1
HOOKS = []
PATH = os.path.join(os.path.dirname(__file__), "rare.txt")

def hook(function):
    HOOKS.append(function)
    return function

@hook
def tidy():
    return "tidy"

def pad(text):
    """Pads it."""
    return text.ljust(WIDTH)

def sweep():
    return "sweep"

def compact():
    return sweep()

def store(n):
    if n == 10**6:
        compact()

def publish(n):
    if n == 10**6:
        for each in HOOKS:
            each()

def reload(n):
    if n == 10**6:
        open(PATH).read()

def build():
    return {"built": 1}

@functools.cache
def table(key):
    return build()

def words():
    return open(os.path.join(os.path.dirname(__file__), "words.txt")).read()

def idle():
    return "idle"
''',
    "lib/words.txt": "words",
    "lib/rare.txt": "rare",
    "README.md": "",
    "tests/test_speed.py": """
from lib import text

def test_pad(benchmark): benchmark(text.pad, "a")
def test_store(benchmark): benchmark(text.store, 1)
def test_publish(benchmark): benchmark(text.publish, 1)
def test_reload(benchmark): benchmark(text.reload, 1)
def test_read(benchmark): benchmark(text.words)

FILL = text.table
def test_table_first(benchmark): benchmark(sorted, FILL(1))
def test_table_second(benchmark): benchmark(sorted, FILL(1))
def test_zero(benchmark): benchmark(abs, 0)
""",
}
EVERY = {"pad", "store", "publish", "reload", "read", "table_first", "table_second", "zero"}


def reached(found):
    return {each.id.rpartition(":")[2].partition("_")[2] for each in found.work}


def codes(found):
    tasks = [task for each in found.work for task in each.comparison]
    return {each.code for each in (*found.notices, *(notice for task in tasks for notice in task.notices))}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("README.md", "", "Words", set()),
        ("lib/text.py", "def pad", "# A comment.\ndef pad", set()),
        ("lib/text.py", "Pads it", "Fills it", set()),
        ("lib/text.py", "UNUSED = 1", "UNUSED = 2", set()),
        ("lib/text.py", '"idle"', '"lazy"', set()),
        ("lib/text.py", "ljust", "rjust", {"pad"}),
        ("lib/text.py", "WIDTH = 10", "WIDTH = 20", {"pad"}),
        ("lib/text.py", '"sweep"', '"swept"', {"store"}),
        ("lib/text.py", '"tidy"', '"neat"', {"publish"}),
        ("lib/text.py", '"built"', '"made"', {"table_first", "table_second"}),
        ("lib/words.txt", "words", "more", {"read"}),
        ("lib/rare.txt", "rare", "more", {"reload"}),
        ("lib/text.py", "HOOKS = []", "HOOKS = list()", EVERY),
        ("lib/text.py", "import functools,", "import functools, colorsys,", EVERY),
    ],
)
def test_what_an_edit_reaches(project, file, old, new, expected):
    project.commit(LIBRARY)
    project.edit(file, old, new)
    found = project.discover(pytest="tests")
    assert reached(found) == expected
    assert len(found.not_reached) == len(EVERY - expected)


FUNCTIONS = {
    "lib.py": "def used(): return 1\ndef unused(): return 2\ndef prepare(): return 3\n",
    "bench_it.py": "import lib\ndef bench_used(): lib.used()\ndef bench_other(): abs(1)\n",
}


def test_only_a_gate_leaves_any_out_and_not_with_all_or_identical_sides(project):
    project.commit(FUNCTIONS)
    assert reached(project.discover("bench_it.py")) == {"used", "other"}
    project.edit("lib.py", "return 1", "return 9")
    assert reached(project.discover("bench_it.py")) == {"used"}
    assert reached(project.discover("bench_it.py", all=True)) == {"used", "other"}
    assert reached(project.discover("bench_it.py", fail_above=None)) == {"used", "other"}


def test_the_report_says_what_was_not_covered(project):
    project.commit(FUNCTIONS)
    project.edit("lib.py", "return 2", "return 9")
    document = project.compare("bench_it.py", limit="2%")
    assert document["gate"]["outcome"] == "passed" and document["comparisons"] == []
    assert document["gate"]["not_reached"] == ["bench_it.py:bench_used", "bench_it.py:bench_other"]
    assert document["change"]["not_run"] == [{"function": "unused", "file": "lib.py", "line": 2}]
    said = project.cli(
        "compare", "--git", "HEAD", "bench_it.py", "--fail-above", "2%", cwd=project.root
    ).stdout
    assert "reaches no benchmark" in said.partition("\n")[0] and "unused (lib.py:2)" in said


def test_a_function_that_runs_only_at_import_is_reached_but_not_timed(project):
    project.commit({**FUNCTIONS, "bench_it.py": "import lib\nN = lib.prepare()\ndef bench_it(): abs(N)"})
    project.edit("lib.py", "return 3", "return 9")
    found = project.discover("bench_it.py")
    assert (reached(found), [each.function for each in found.change.not_timed]) == ({"it"}, ["prepare"])


@pytest.mark.parametrize(
    "body",
    [
        "t = threading.Thread(target=eval, args=[CALL, {'lib': lib}]); t.start(); t.join()",
        "subprocess.run([sys.executable, '-c', 'import lib; ' + CALL], check=True)",
        "os.waitpid(os.fork() or os._exit(eval(CALL) * 0), 0)",
        "exec(open('lib.py').read(), {})",
        "subprocess.run(['cat', 'lib.py'], stdout=subprocess.DEVNULL)",
    ],
    ids=["thread", "child", "fork", "as-text", "native-child"],
)
def test_code_that_runs_out_of_sight_is_reached(project, body):
    start = "import lib, os, subprocess, sys, threading\nCALL = 'lib.' + 'desu'[::-1] + '( )'\n"
    project.commit({**FUNCTIONS, "bench_it.py": f"{start}def bench_it(): {body}\ndef bench_other(): abs(1)"})
    project.edit("lib.py", "return 1", "return 9")
    found = project.discover("bench_it.py")
    assert (reached(found), found.change.not_run) == ({"it"}, [])


def test_a_file_that_only_native_code_opens(project):
    query = (
        "sqlite3.connect(':memory:').execute(\"attach 'da\" \"ta' || '.db' as d\").execute('select * from t')"
    )
    sqlite3.connect(project.root / "data.db").execute("create table t(x)").connection.close()
    project.commit({"bench_it.py": f"import sqlite3\ndef bench_it(): {query}\ndef bench_other(): abs(1)"})
    with sqlite3.connect(project.root / "data.db") as database:
        database.execute("insert into t values (1)")
    database.close()
    assert reached(project.discover("bench_it.py")) == {"it"}


@pytest.mark.parametrize(
    ("library", "old", "new"),
    [
        ("def used(name='timil'): return globals()[name[::-1].upper()]\nLIMIT = 1", "= 1", "= 2"),
        ("def rule(): 'a+'\nRULE = rule.__doc__\ndef used(): return RULE", "a+", "b+"),
        ("import typing\ndef f(x: int): pass\nH = typing.get_type_hints(f)\ndef used(): H", "int)", "str)"),
        ("class A(dict):\n def get(s, k): pass\nGET = A().get\ndef used(): GET(1)", "def get", "def got"),
        ("import os\ndef used(): os.listdir('.')\n", "", ""),
    ],
    ids=["reflection", "docstring", "annotation", "removed-override", "listed-folder"],
)
def test_a_change_that_is_read_without_being_called(project, library, old, new):
    project.commit({**FUNCTIONS, "lib.py": library})
    project.edit("lib.py", old, new)
    project.write({} if old else {"plugin.dat": ""})
    assert "used" in reached(project.discover("bench_it.py"))


def test_a_cache_on_disk_does_not_hide_the_code_that_filled_it(project):
    library = """
import os, tempfile
def build(): return "1"
path = os.path.join(tempfile.gettempdir(), "table")
if not os.path.exists(path):
    open(path, "w").write(globals()["dliub"[::-1]]())
TABLE = open(path).read()
def used(): return TABLE
"""
    project.commit({**FUNCTIONS, "lib.py": library})
    project.edit("lib.py", '"1"', '"2"')
    assert "used" in reached(project.discover("bench_it.py"))


@pytest.mark.slow
def test_an_import_reaches_only_the_files_that_make_it(project):
    tests = {
        f"tests/test_{name}.py": f"import {module}\ndef test_{name}(benchmark): benchmark({module}.work)"
        for name, module in (("a", "one"), ("b", "two"), ("c", "one"))
    }
    module = "TABLE = list(range(3))\ndef work(): pass"
    project.commit({"one.py": module, "two.py": module, **tests})
    project.edit("one.py", "3", "4")
    assert reached(project.discover(pytest="tests")) == {"a", "c"}


@pytest.mark.slow
def test_asvs_cache_reaches_every_benchmark_that_uses_it(project):
    suite = """
import lib
class Cached:
    def setup_cache(self): return lib.prepare()
    def time_one(self, n): abs(n)
    def time_two(self, n): abs(n)
def time_other(): lib.used()
"""
    project.commit(
        {"lib.py": FUNCTIONS["lib.py"], "benchmarks/__init__.py": "", "benchmarks/speed.py": suite}
    )
    project.edit("lib.py", "return 3", "return 9")
    assert project.discover(asv="benchmarks").not_reached == ("speed.time_other",)


def test_under_another_tracer_everything_is_measured(project):
    traced = "import sys\nsys.settrace(lambda *_: None)\n" + FUNCTIONS["bench_it.py"]
    project.commit({**FUNCTIONS, "bench_it.py": traced})
    project.edit("lib.py", "return 2", "return 9")
    found = project.discover("bench_it.py")
    assert (reached(found), codes(found), found.change) == ({"used", "other"}, {"reach-unknown"}, None)


def test_a_compiled_benchmark_is_reached_through_the_files_that_it_includes(project):
    source = '#include "{}.h"\nint bench_{}(void) {{ return VALUE; }}\n'
    files = {f"bench_{name}.c": source.format(name, name) for name in "ab"}
    project.commit({**files, "a.h": "#define VALUE 1", "b.h": "#define VALUE 1"})
    project.write({"a.h": "#define VALUE 2"})
    assert reached(project.discover("bench_a.c", "bench_b.c")) == {"a"}


def test_a_command_is_reached_by_what_it_opens(project):
    project.commit({"a.sh": "true", "b.sh": "true"})
    project.write({"a.sh": "true; true"})
    assert project.discover(command=["sh a.sh", "sh b.sh"]).not_reached == ("sh b.sh",)


def test_a_constant_that_only_a_library_reads(project, tmp_path):
    (packages := tmp_path / "site-packages").mkdir()
    (packages / "lexer.py").write_text("import sys\ndef rules(): return dict(sys._getframe(1).f_globals)")
    start = f"import sys; sys.path.append({str(packages)!r})\nimport lexer\n"
    project.commit({**FUNCTIONS, "lib.py": start + "t_NAME = 'a'\nRULES = lexer.rules()\ndef used(): RULES"})
    project.edit("lib.py", "'a'", "'b'")
    assert "used" in reached(project.discover("bench_it.py"))


def test_a_program_that_does_not_use_the_project_reaches_nothing(project):
    project.commit({**FUNCTIONS, "lib.py": "import os\nos.system('true')\n" + FUNCTIONS["lib.py"]})
    project.edit("lib.py", "return 1", "return 9")
    assert reached(project.discover("bench_it.py")) == {"used"}


@pytest.mark.slow
def test_tests_that_are_always_skipped_do_not_crowd_the_report(project):
    tests = "import lib, pytest\ndef test_a(benchmark): benchmark(lib.used)\n@pytest.mark.skip\ndef test_b(benchmark): 0"
    project.commit({"lib.py": FUNCTIONS["lib.py"], "test_it.py": tests})
    project.edit("lib.py", "return 2", "return 9")
    said = project.cli(
        "compare", "--git", "HEAD", "--pytest", ".", "--fail-above", "2%", cwd=project.root
    ).stdout
    assert "reaches no benchmark, of 1" in said and "Skipped on every side: 1" in said and "n/a" not in said


def test_a_function_of_the_same_name_in_another_module_is_not_reached(project):
    benchmarks = "import one\nfrom two import work\ndef bench_one(): one.work()\ndef bench_two(): work()"
    project.commit(
        {"one.py": "def work(): return 1", "two.py": "def work(): return 1", "bench_it.py": benchmarks}
    )
    project.edit("one.py", "1", "2")
    assert reached(project.discover("bench_it.py")) == {"one"}


@pytest.mark.slow
def test_a_cache_that_a_test_fills_beside_its_steady_calls_hides_nothing(project):
    library = """
CACHE = {}
def build(): return 1
def memo(key):
    return CACHE.get(key) or CACHE.setdefault(key, globals()[key[::-1]]())
def both(): return memo("dliub") + build()
"""
    tests = "import lib\ndef test_a(benchmark): benchmark(lib.both)\ndef test_b(benchmark): benchmark(lib.memo, 'dliub')"
    project.commit({"lib.py": library, "test_it.py": tests})
    project.edit("lib.py", "return 1", "return 2")
    assert reached(project.discover(pytest=".")) == {"a", "b"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import one\nimport two", "import two\nimport one"),
        ("from one import do_it", "from two import do_it"),
    ],
    ids=["reordered", "rebound"],
)
def test_imports_that_load_the_same_modules_but_choose_other_code(project, old, new):
    module = "import registry\ndef do_it(): pass\nregistry.ALL.append(do_it)"
    library = (
        "import chosen, registry\ndef used(kind='it'): registry.ALL[0](), getattr(chosen, f'do_{kind}')()"
    )
    files = {"one.py": module, "two.py": module, "registry.py": "ALL = []", "lib.py": library}
    project.commit({**FUNCTIONS, **files, "chosen.py": "import one\nimport two\nfrom one import do_it"})
    project.edit("chosen.py", old, new)
    assert "used" in reached(project.discover("bench_it.py"))


def test_a_module_that_is_not_loaded_is_reached_only_by_code_that_may_import_it(project):
    library = "def used(n=0):\n    if n:\n        import extra\n        extra.get()\ndef other(): {}.get(1)"
    benchmarks = "import lib\ndef bench_used(): lib.used()\ndef bench_other(): lib.other()"
    project.commit({"lib.py": library, "extra.py": "def get(): return 1", "bench_it.py": benchmarks})
    project.edit("extra.py", "1", "2")
    assert reached(project.discover("bench_it.py")) == {"used"}
