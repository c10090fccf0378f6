"""Every error of ours: a cause, a remedy and the exit status that the command line gives it."""


class CyclebenchError(Exception):
    """Base of every error that cyclebench raises.

    `cause` and `remedy` make one line together. `detail` is another program's output, such as a compiler's.
    """

    exit_status = 3

    def __init__(self, cause: str, remedy: str = "", detail: str = "") -> None:
        super().__init__(cause, remedy, detail)
        self.cause = cause
        self.remedy = remedy
        self.detail = detail

    def __str__(self) -> str:
        line = f"{self.cause}; {self.remedy}" if self.remedy else self.cause
        return f"{line}\n{self.detail.rstrip()}" if self.detail else line


class UsageError(CyclebenchError, ValueError):
    """Bad usage or input: no such target, a source that does not compile, a damaged file."""

    exit_status = 2


class LoadError(UsageError):
    """The user's code raised, crashed or hung as it was imported."""


class MachineError(CyclebenchError):
    """This machine cannot do what was asked."""


class WrongCodeError(MachineError):
    """A side of a comparison used code or files that are not its own."""


class BenchmarkError(CyclebenchError):
    """The measured code raised, crashed or never returned."""
