"""Makes a copy of the project for each revision, with its own environment. Nothing is installed there yet."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import cyclebench
from cyclebench.machine.cache import cache_folder
from cyclebench.sides.checkout import Checkout
from cyclebench.sides.distributions import Distribution
from cyclebench.sides.environments import Environment
from cyclebench.sides.layers import arguments_of, plan_layer, write_layer
from cyclebench.sides.trees import Tree, is_free, plan_tree, remove_new_entries, write_trees
from cyclebench.sides.variables import LOADER_VARIABLES, side_variables
from cyclebench.targets.bodies.project import LINKS, Project
from cyclebench.worker.layer import Layer

OUTPUT_LINES = 40

_ABOUT_SECTIONS = re.compile(r"Assembler messages|<inline asm>|\.cfi_|\bsections?\b")
_SCRIPT_NAME = re.compile(r".*\.(ld|lds|ldscript|link|script|x)(\.in|\.S)?")


class Copy(NamedTuple):
    tree: Tree
    layer: Layer
    project: Project
    relinks: bool
    """Whether the links of its builds are recorded."""


class Copier:
    """Makes copies whose paths all have one length and depth, since paths end up in the code and in its memory."""

    def __init__(
        self,
        checkout: Checkout,
        environment: Environment,
        variables: Mapping[str, str],
        distributions: Sequence[Distribution],
        scratch: Path,
        relinks: bool,
    ) -> None:
        self._variables, self.relinks = variables, relinks
        self.checkout, self.environment, self._scratch, self._count = checkout, environment, scratch, 0
        self._pth_files = [path for each in distributions for path in each.pth_files]
        self._hooks = [path.stem for each in distributions for path in each.hooks]
        ours = [*cyclebench.__path__, str(cache_folder("native").parent), str(scratch.parent)]
        theirs = [environment.prefix, environment.base_prefix, *environment.sites]
        linked = [checkout.root / name for name in checkout.linked]
        self.apart_from = [*map(os.path.realpath, (*ours, *theirs)), *map(str, linked)]
        """The folders that may lie in the checkout without being the project's."""

    def copies(self, revisions: Sequence[str | None]) -> list[Copy]:
        """None stands for the working tree."""
        first, self._count = self._count, self._count + len(revisions)
        folders = [self._scratch / f"{number:03}" for number in range(first, self._count)]
        trees = [plan_tree(self.checkout, *each) for each in zip(revisions, folders, strict=True)]
        write_trees(trees)
        return [self._with_layer(*each) for each in zip(trees, folders, strict=True)]

    def _with_layer(self, tree: Tree, scratch: Path) -> Copy:
        roots = str(tree.root), str(self.checkout.root)
        layer = plan_layer(self.environment, scratch, roots, self.apart_from, self._hooks)
        write_layer(layer, self.environment, self._pth_files)
        for name in (each for each in self.checkout.linked if is_free(tree, each)):
            target = self.checkout.root / name
            (tree.root / name).parent.mkdir(parents=True, exist_ok=True)
            (tree.root / name).symlink_to(layer.prefix if str(target) == self.environment.prefix else target)
        return Copy(tree, layer, project_of(layer, tree.folder, self._variables), self.relinks)


def project_of(layer: Layer, folder: Path, given: Mapping[str, str]) -> Project:
    variables = side_variables(layer, given) | {"PWD": str(folder)}
    for_loader = {name: value for name in LOADER_VARIABLES if (value := variables.get(name))}
    return Project(
        os.path.dirname(layer.prefix), layer.root, str(folder), arguments_of(layer), variables, for_loader
    )


def links_folder(copy: Copy) -> Path:
    """The folder for the recorded link steps of this side's builds. It is empty until something is built."""
    folder = Path(copy.project.scratch, LINKS)
    folder.mkdir(exist_ok=True)
    return folder


def _build_environment(copy: Copy, may_split: bool) -> dict[str, str]:
    from cyclebench.layouts.recording import recording_variables

    environment = _applied({**copy.project.environment, "PWD": str(copy.tree.root)})
    links, checkout = str(links_folder(copy)), copy.tree.checkout
    if not copy.relinks:
        return environment
    # A linker script may place the section `.text` and know of no others.
    splits_functions = may_split and not any(
        _is_linker_script(checkout.root / name) for name in checkout.files
    )
    return environment | recording_variables(links, [copy.project.scratch], splits_functions, environment)


def _is_linker_script(path: Path) -> bool:
    return bool(_SCRIPT_NAME.fullmatch(path.name)) and path.is_file() and b"SECTIONS" in path.read_bytes()


def run_at_roots(commands: Sequence[tuple[Copy, Sequence[str]]]) -> list[tuple[int, str]]:
    """Run these builds at once, each at its copy's root and in its environment.

    Gives each status and the end of its output. Some assembly breaks when each function has a section of its own, so
    builds that may have failed for that reason are made again without.
    """
    started_ns = time.time_ns()
    ended = _run_builds(commands, may_split=True)
    if commands[0][0].relinks and any(status and _ABOUT_SECTIONS.search(output) for status, output in ended):
        for copy, _ in commands:
            remove_new_entries(copy.tree, started_ns)
        return _run_builds(commands, may_split=False)
    return ended


def _run_builds(commands: Sequence[tuple[Copy, Sequence[str]]], may_split: bool) -> list[tuple[int, str]]:
    with contextlib.ExitStack() as stack:
        started = []
        for copy, words in commands:
            output = stack.enter_context(tempfile.TemporaryFile())
            process = subprocess.Popen(
                words,
                cwd=copy.tree.root,
                env=_build_environment(copy, may_split),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            stack.callback(_end, process)
            started.append((process, output))
        ended = []
        for process, output in started:
            status = process.wait()
            output.seek(0)
            ended.append((status, end_of_build(output.read().decode(errors="replace"))))
        return ended


def end_of_build(output: str) -> str:
    """Of a traceback, only the last frame is kept. A back end's frames would push out the compiler's error."""
    kept: list[str] = []
    frame_at, indent = None, ""
    for line in output.splitlines():
        if frame := re.match(r'( *)File ".*", line \d+', line):
            frame_at, indent = len(kept) if frame_at is None else frame_at, frame[1]
            del kept[frame_at:]
        elif not line.startswith(f"{indent} "):
            frame_at = None
        kept.append(line)
    return "\n".join(kept[-OUTPUT_LINES:])


def _applied(changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**os.environ, **changes}.items() if value is not None}


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
