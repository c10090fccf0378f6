"""A changed pin is judged only if each side has its own version of the package."""

import pytest

from cyclebench.reach.pins import _pins_in


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("requirements.txt", "\ufeff-r other.txt\r\nSome_Dep==1.2  # why\r\n"),
        ("requirements/base.txt", "some-dep==1.2 \\\n    --hash=sha256:00\n"),
        ("pyproject.toml", "[project]\ndependencies = ['some.dep[extra] == 1.2']"),
        ("pyproject.toml", "[dependency-groups]\ndev = [\"some-dep==1.2; python_version > '3'\"]"),
        ("pyproject.toml", "[tool.poetry.dependencies]\nsome-dep = {version = '1.2'}"),
        ("uv.lock", "[[package]]\nname = 'some-dep'\nversion = '1.2'\nsource = {registry = 'x'}"),
        ("pylock.toml", "[[packages]]\nname = 'some-dep'\nversion = '1.2'"),
        ("Pipfile.lock", '{"default": {"some-dep": {"version": "==1.2"}}}'),
        ("setup.cfg", "[options]\ninstall_requires =\n    some-dep==1.2"),
        ("setup.py", "setup(install_requires=['some-dep==1.2'])"),
        ("environment.yml", "dependencies:\n  - pip:\n    - some-dep==1.2"),
    ],
)
def test_a_pin_is_read_from_each_kind_of_file(file, text):
    assert _pins_in(file, text.encode())["some-dep"] == {"==1.2"}


@pytest.mark.parametrize(
    ("old", "new", "is_judged"),
    [
        ("click==1.0", "click==2.0", False),
        ("click>=1", "click>=2", True),
        ("rich==1.0", "rich==2.0", True),
    ],
    ids=["imported", "met-on-both-sides", "not-imported"],
)
def test_a_gate_does_not_pass_a_pin_that_it_did_not_install(project, old, new, is_judged):
    benchmark = "import lib\ndef bench_it(): lib.work()"
    project.commit(
        {
            "lib.py": "import click\ndef work(): sum(range(99))",
            "bench_it.py": benchmark,
            "requirements.txt": old,
        }
    )
    project.write({"requirements.txt": new})
    document = project.compare("bench_it.py", limit="2%", status=0 if is_judged else 3)
    assert ("--build 'pip install -r requirements.txt'" in str(document["benchmarks"])) != is_judged
