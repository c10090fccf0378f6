"""Reading and writing result files."""

import contextlib
import itertools
import json
import os
import re
import stat

import msgspec

from cyclebench.errors import UsageError
from cyclebench.model.result import VERSION, Result
from cyclebench.model.upgrade import upgrade

MAX_FILE_BYTES, PIECE_BYTES = 1 << 30, 1 << 20

StrPath = str | os.PathLike[str]


class _Header(msgspec.Struct):
    format: object = None
    version: object = None


def encode(result: Result) -> bytes:
    """Strict JSON in UTF-8."""
    return msgspec.json.encode(result) + b"\n"


def schema() -> dict[str, object]:
    """The document's JSON Schema. `make schema` saves it as result.schema.json, which ships in the package."""
    generated = msgspec.json.schema(Result)
    document = generated["$defs"]["Result"]
    # Both have defaults, for a new result, but a file must state them.
    document["required"] = ["format", "version"]
    document["properties"]["version"] = {"type": "integer", "minimum": 1, "maximum": VERSION}
    # Files of earlier releases have no `effect`, which `upgrade` supplies.
    generated["$defs"]["Notice"]["required"].remove("effect")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **generated}


def load(path: StrPath) -> Result:
    """Open a result file that this release or an earlier one saved."""
    name = os.fspath(path)
    try:
        with open(name, "rb") as file:
            too_large = os.fstat(file.fileno()).st_size > MAX_FILE_BYTES
            # In pieces, since one read would reserve the whole limit. A pipe has no size to go by.
            pieces = iter(lambda: file.read(PIECE_BYTES), b"")
            data = b"" if too_large else b"".join(itertools.islice(pieces, MAX_FILE_BYTES // PIECE_BYTES + 1))
    except OSError as error:
        raise UsageError(f"{name}: cannot read it ({error.strerror})", "check the path") from None
    if too_large or len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{name}: larger than the limit of 1 GiB", "check that it is a result file")
    return decode(data, name)


def decode(data: bytes, name: str) -> Result:
    """The document in `data`. Editors and PowerShell add byte order marks and save as UTF-16."""
    again = "save it again with -o"
    try:
        text = data.decode(json.detect_encoding(data))
        if not text.strip():
            raise UsageError(f"{name}: the file is empty", again)
        try:
            header = msgspec.json.decode(text, type=_Header)
        except msgspec.ValidationError:
            header = _Header()
        _check_header(header, name)
        document = msgspec.json.decode(text)
        upgrade(document)
        return msgspec.convert(document, Result)
    except UnicodeError as error:
        cut = re.search("truncated|end of data", str(error))
        raise UsageError(f"{name}: {'cut short' if cut else 'not text in UTF-8 or UTF-16'}", again) from None
    except msgspec.ValidationError as error:
        raise UsageError(f"{name}: damaged ({error})", again) from None
    except (msgspec.DecodeError, RecursionError) as error:
        ours = re.search(r'"format"\s*:\s*"cyclebench"', text)
        if "truncated" in str(error) or (ours and _ends_in_a_value(text)):
            raise UsageError(f"{name}: cut short", again) from None
        if not ours:
            # Other tools write NaN, which is no JSON. That it is their file is the better answer.
            _check_header(_Header(), name)
        raise UsageError(f"{name}: not valid JSON ({error})", again) from None


def _ends_in_a_value(text: str) -> bool:
    """Whether `text` stops within a number or a word, where the parser blames the value and not the end."""
    return bool(re.search(r"[:,\[]\s*[-+.\w]*$", text[-64:]))


def _check_header(header: _Header, name: str) -> None:
    if header.format != "cyclebench":
        raise UsageError(f"{name}: not a cyclebench result", "give a file that cyclebench saved with -o")
    if type(header.version) is not int or header.version < 1:
        raise UsageError(f"{name}: damaged (`version` is not an integer from 1 up)", "save it again with -o")
    if header.version > VERSION:
        raise UsageError(
            f"{name}: format version {header.version} is newer than this release reads ({VERSION})",
            "upgrade cyclebench",
        )


def _is_special(path: StrPath) -> bool:
    """Whether `path` is a device or a pipe, such as /dev/stdout, which must never be replaced."""
    try:
        mode = os.stat(path).st_mode
    except OSError:
        return False
    return not stat.S_ISREG(mode) and not stat.S_ISDIR(mode)


def _scratch_beside(target: str) -> str:
    return os.path.join(os.path.dirname(target), f".cyclebench-{os.urandom(6).hex()}.tmp")


def _unwritable(path: StrPath, why: str | None) -> UsageError:
    return UsageError(
        f"cannot write {os.fspath(path)!r} ({why})", "choose a file in a folder that you can write to"
    )


def check_writable(path: StrPath) -> None:
    """Fail now, before anything is measured, if `write_atomically` would fail later."""
    target = os.path.realpath(path)
    if os.path.isdir(target) or os.fspath(path).endswith(os.sep):
        raise _unwritable(path, "it is a folder")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise _unwritable(path, "it is read-only")
    if _is_special(path):
        return
    try:
        with contextlib.suppress(FileNotFoundError):
            os.stat(target)  # A name that is too long fails here.
        scratch = _scratch_beside(target)
        open(scratch, "xb").close()
        os.unlink(scratch)
    except OSError as error:
        raise _unwritable(path, error.strerror) from None


def write_atomically(path: StrPath, data: bytes) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old one."""
    target = os.path.realpath(path)
    scratch = _scratch_beside(target)
    try:
        if _is_special(path):
            with open(path, "wb") as file:
                file.write(data)
            return
        with open(scratch, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                os.fchmod(file.fileno(), stat.S_IMODE(os.stat(target).st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, target)
    except OSError as error:
        raise _unwritable(path, error.strerror) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(scratch)
