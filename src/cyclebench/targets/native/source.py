"""Functions in a C or C++ file. The driver is compiled together with it, so `static` ones work too."""

import sys
from collections.abc import Callable
from pathlib import Path

from cyclebench.errors import UsageError
from cyclebench.machine.project import project_path
from cyclebench.targets.bodies import Provider
from cyclebench.targets.native.binding import Binding, bind
from cyclebench.targets.native.compiler import Compiler, build_library, find_compiler
from cyclebench.targets.native.driver import driver_code, driver_source
from cyclebench.targets.native.flags import LIBRARY_FLAGS, compile_flags, link_flags
from cyclebench.targets.native.signature import VOID, Signature
from cyclebench.targets.target import Target, TargetOptions, selected
from cyclebench.text import clean_text, did_you_mean


def source_targets(path: Path, function: str | None, options: TargetOptions, cxx: bool) -> list[Target]:
    """The named function, or else every `bench_*` function."""
    compiler, flags, where = find_compiler(options.cc, cxx), compile_flags(options), project_path(path)
    if function and options.signature and sys.platform == "darwin":
        from cyclebench.targets.native.prototype import parse_prototype

        functions, others = [parse_prototype(options.signature, function)], {}
    else:
        functions, others = find_functions(compiler, path, function, options, cxx)
    # One that -k leaves out needs no arguments, and is listed only so that the caller can say so.
    wanted = [each for each in functions if selected(each.name, f"{where}:{each.name}", options.pattern)]
    if not wanted:
        return [Target(clean_text(f"{where}:{each.name}"), each.name, Provider()) for each in functions]

    bindings = [bind(each, others, options) for each in wanted]
    # -include takes any path, but would also go into the further sources that --ldflags names.
    spelt = str(path.absolute())
    plain = spelt.isprintable() and '"' not in spelt
    library = build_library(
        compiler,
        f"the call to {wanted[0].name}" if len(wanted) == 1 else f"the calls into {path}",
        [*flags, *LIBRARY_FLAGS, *([] if plain else ["-include", spelt])],
        ("driver.cpp" if cxx else "driver.c", f'#include "{spelt}"\n' * plain + driver_source(bindings, cxx)),
        link_flags(options.ldflags, cxx and options.cc is not None),
        reuse=not options.ldflags,
    )
    build = compiler.describe([*flags, *options.ldflags])
    return [
        binding_target(where, binding, driver_code(library, number, binding, options))._replace(build=build)
        for number, binding in enumerate(bindings)
    ]


def binding_target(where: str, binding: Binding, provider: Provider) -> Target:
    """The id holds the arguments that the user chose, since other values make another benchmark."""
    name = binding.function.name
    chosen = [
        f"{each.parameter.name}={each.value}" for each in binding.arguments if each.source == "expression"
    ]
    identifier = f"{where}:{name}" + (f"[{', '.join(chosen)}]" if chosen else "")
    parameters = [each.name for each in binding.function.parameters]
    return Target(
        clean_text(identifier),
        name,
        provider,
        call=binding.call(),
        parameters=parameters,
        **binding.size_fields(),
    )


def find_functions(
    compiler: Compiler, path: Path, function: str | None, options: TargetOptions, cxx: bool
) -> tuple[list[Signature], dict[str, Signature]]:
    """The functions to measure, and the set-up functions by name."""
    if sys.platform == "darwin":
        raise UsageError(
            "signatures are read from ELF files, which macOS lacks", "name a function and give --signature"
        )
    # Inline functions are compiled only on request, and in C++ the headers hold thousands.
    for with_inline in (False, True) if cxx and function else (not cxx,):
        signatures, names = _read(_compile_for_signatures(compiler, path, options, with_inline), function)
        if function is None:
            chosen = [each for each in signatures if each.short_name.startswith("bench_")]
        else:
            exact = [each for each in signatures if each.name == function.removeprefix("::")]
            chosen = exact or [each for each in signatures if each.name.endswith(f"::{function}")]
        if chosen:
            break
    if function and not chosen:
        hint = "a template must be instantiated, and a method must be static" if cxx else "check the name"
        raise UsageError(
            f"{path} defines no function {function!r}", did_you_mean(function, set(names) - {function}, hint)
        )
    repeated = [
        each.name for each in chosen if function or sum(other.name == each.name for other in chosen) > 1
    ]
    if len(repeated) > 1:
        raise UsageError(
            f"{path} has several functions of that name ({', '.join(repeated)})",
            "give its namespace, or call the overload that you mean from a function of its own",
        )
    return chosen, {each.short_name: each for each in signatures}


def _compile_for_signatures(
    compiler: Compiler, path: Path, options: TargetOptions, with_inline: bool
) -> Path:
    keep = ["-femit-all-decls"] if compiler.is_clang else ["-fkeep-static-functions"]
    keep += ["-fkeep-inline-functions"] if with_inline and not compiler.is_clang else []
    flags = [*compile_flags(options), "-g", "-gdwarf-4", "-fno-lto", "-fvisibility=hidden"]
    links = ["-nostdlib", "-Wl,--unresolved-symbols=ignore-all"] if not compiler.is_clang else ["-nostdlib"]
    try:
        return build_library(
            compiler, str(path), [*flags, *keep, "-O0", "-w"], path, links, meanwhile=_reader
        )
    except UsageError:
        # Some code compiles only when optimised. If this fails too, its messages are the ones to show.
        build_library(compiler, str(path), flags, path, links)
        return build_library(compiler, str(path), [*flags, *keep, "-w", "-fno-inline"], path, links)


def _reader() -> Callable[[Path, Callable[[str], bool]], tuple[list[Signature], list[str]]]:
    """Importing it takes as long as a small compilation."""
    from cyclebench.targets.native.dwarf import read_signatures

    return read_signatures


def _read(library: Path, function: str | None) -> tuple[list[Signature], list[str]]:
    short = Signature(function or "", VOID).short_name
    return _reader()(library, lambda name: name == short or name.startswith(("bench_", "setup_")))
