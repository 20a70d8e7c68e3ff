"""The error that Haustra raises for anything a user can put right."""

from importlib.util import find_spec


class HaustraError(Exception):
    """Bad input or a bad request. The message says where, what, and what to do."""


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
