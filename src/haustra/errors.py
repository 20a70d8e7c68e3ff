"""The error that Haustra raises for anything a user can put right."""

from importlib.util import find_spec
from pathlib import Path


class HaustraError(Exception):
    """Bad input or a bad request. The message says where, what, and what to do."""


class FileError(HaustraError):
    """A fault in one file, with its parts kept apart so that a report can group them.

    Args:
        file: The file at fault.
        problem: What is wrong, as a sentence that starts in lower case.
        remedy: What to do, as a sentence.
        place: Where in the file, such as `row 14`.
    """

    def __init__(self, file: Path, problem: str, remedy: str = "", place: str = "") -> None:
        super().__init__(file, problem, remedy, place)
        self.file, self.problem, self.remedy, self.place = file, problem, remedy, place

    def __str__(self) -> str:
        return f"{self.file}{', ' * bool(self.place)}{self.place}: {self.problem} {self.remedy}".rstrip()


def one_line(error: HaustraError | OSError) -> str:
    if isinstance(error, OSError):
        return f"{error.filename}: " * bool(error.filename) + f"{error.strerror or error}."
    return str(error)


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Raise, naming the install command, unless the optional `module` is installed."""
    if find_spec(module) is None:
        raise HaustraError(
            f"{purpose} needs {module}, which is not installed. "
            f'In the Haustra folder, run: pip install ".[{extra}]"'
        )


def explained(error: Exception) -> str:
    """Any error as one line. One that Haustra did not expect is its own bug, and no fault of the user's."""
    if isinstance(error, HaustraError | OSError):
        return one_line(error)
    return f"Haustra met a bug of its own ({type(error).__name__}: {error}). Please report it."
