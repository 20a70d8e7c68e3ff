"""What a folder of results remembers of its inputs: where each lay, and which ones failed.

It holds no full path, and under pseudonyms no name but the pseudonym.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from haustra.storage.formats import Format

FORMAT = Format("haustra-inputs", 1)
LEDGER, LOCK = ".haustra-inputs.json", ".haustra-inputs.lock"


@dataclass(frozen=True)
class Failure:
    """An input that `detect` could make nothing of.

    Attributes:
        name: What its result would have been called.
        source: The end of its path, or empty under pseudonyms.
        error: Why it failed.
        was_there: False if there was no such file. That is forgotten at the next run.
    """

    name: str
    source: str
    error: str
    was_there: bool = True


@dataclass
class Ledger:
    sources: dict[str, str] = field(default_factory=dict)
    """For inputs that share a name, the end of each one's path, by its result's name."""
    failures: dict[str, Failure] = field(default_factory=dict)
    """By a digest of the input's path or pseudonym."""


def distinct_ends(paths: Sequence[Path]) -> list[str]:
    """Each path's name and folder, and as few more of its folders as tell it from the others."""
    parts = [path.parts[1:] for path in paths]
    counts = Counter(each[start:] for each in set(parts) for start in range(len(each)))
    ends = (
        next((each[-length:] for length in range(2, len(each)) if counts[each[-length:]] == 1), each)
        for each in parts
    )
    return [os.fsencode("/".join(end)).decode(errors="replace") for end in ends]


@contextmanager
def opened_ledger(out: Path) -> Iterator[Ledger]:
    """Saved when the block ends. Only one process at a time is in the block."""
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / LOCK):
        ledger = FORMAT.read(out / LEDGER, Ledger) if (out / LEDGER).exists() else Ledger()
        yield ledger
        FORMAT.write(out / LEDGER, Ledger(*(dict(sorted(each.items())) for each in vars(ledger).values())))
        (out / LEDGER).chmod(0o600)
