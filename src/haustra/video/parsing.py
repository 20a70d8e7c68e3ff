"""Telling a damaged file from a bug of ours."""

import errno
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from haustra.errors import HaustraError


@contextmanager
def parsing(refusal: HaustraError, library: str) -> Iterator[None]:
    """Raise `refusal` for whatever fails inside `library`: a parser can fail in any way.

    An error in our own lines, in how we call the library, or of the disk is not the file's, and passes.
    """
    try:
        yield
    except Exception as error:
        callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
        is_disks = isinstance(error, OSError) and error.errno not in (
            None,
            errno.EINVAL,
        )  # That is a bad seek.
        if is_disks or library not in {name.partition(".")[0] for name in callers}:
            raise
        raise refusal from None
