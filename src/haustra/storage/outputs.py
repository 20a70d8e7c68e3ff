"""Who owns a file in an output folder.

The rule: a command replaces or deletes only what Haustra wrote for the same input, and only while nobody has
changed it. A hidden manifest in the folder lists those files with their digests.
"""

import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from haustra.errors import HaustraError
from haustra.progress import log
from haustra.storage.digests import digest, file_digest
from haustra.storage.files import SCRATCH, commit, replacing
from haustra.storage.formats import Format

FORMAT = Format("haustra-manifest", 1)
MANIFEST, LOCK = ".haustra.json", ".haustra.lock"
STALE_AFTER_S = 600  # The draft of a single file has no lock, and is written in moments.
BEFORE_MANIFESTS = "written-by-0.1"


class OutputTakenError(HaustraError):
    """The folder holds something that the command would have to replace, and may not."""


@dataclass(frozen=True)
class _Written:
    owner: str
    input: str
    digests: list[str]
    """While a file is being replaced, its old and its new content are both ours."""


@dataclass(frozen=True)
class _Manifest:
    files: dict[str, _Written]


@dataclass(frozen=True)
class Output:
    """The files that one command writes into `folder` for one input."""

    folder: Path
    input: str
    """A digest of the input's content. Options are no part of it, so a run with others replaces the files."""
    names: Sequence[str]
    """The files, or glob patterns, that must have these very names. The first is a file that stands for the
    whole output, and is written last. Any other file takes a new name if its own is taken."""
    owner: str = ""
    """Tells this output from another command's in the same folder. By default it is the first of `names`."""
    paths: dict[str, Path] = field(default_factory=dict, compare=False)
    """After `writing`: where each file went, by its name in the draft."""

    @property
    def _owner(self) -> str:
        return self.owner or self.names[0]

    def obstacle(self) -> Path | None:
        """A file of one of `names` that is not this output's to replace."""
        if self.folder.exists() and not self.folder.is_dir():
            return self.folder
        files = self._manifest()
        found = (path for name in self.names for path in self._named(name))
        return next((path for path in found if not self._owns(path, files)), None)

    def check(self) -> None:
        """Raise `OutputTakenError` at an obstacle. `writing` does so too; call this before slow work."""
        if path := self.obstacle():
            raise OutputTakenError(
                f"{path}: it would be replaced, but Haustra did not write it for this input, or it has been "
                "changed since. Choose another --out, or move it away."
            )

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield an empty folder. If the block ends without an error, what it holds moves into `folder`.

        What an earlier run of this output wrote, and this one did not, is removed then.
        """
        was_there = self.folder.exists()
        self.check()
        try:
            with self._draft() as draft:
                yield draft
                with self._locked():
                    self._commit(draft)
        finally:
            if not was_there and {path.name for path in self.folder.glob("*")} <= {LOCK}:
                shutil.rmtree(self.folder, ignore_errors=True)

    def place(self, name: str) -> Path:
        """Where a file of this name would go now: under that name, or the first free numbered one."""
        files = self._manifest()
        return next(
            path for path in numbered(self.folder / name) if not _is_there(path) or self._owns(path, files)
        )

    def set_aside(self, names: Sequence[str]) -> None:
        """Move release 0.1's files of these names into a subfolder, since a person may have changed them."""
        if (self.folder / MANIFEST).exists():
            return
        for path in [path for name in names for path in self._named(name)]:
            kept = self.folder / BEFORE_MANIFESTS / path.relative_to(self.folder)
            kept.parent.mkdir(parents=True, exist_ok=True)
            path.rename(next(each for each in numbered(kept) if not each.exists()))

    def _named(self, name: str) -> list[Path]:
        """A name is a pattern only if it has a star: a user's file name may hold brackets."""
        found = self.folder.glob(name) if "*" in name else [self.folder / name]
        return [path for path in found if _is_there(path)]

    def _locked(self) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / LOCK)

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        """Its name tells other runs whose it is, and its lock that its run is alive."""
        claim = f"{SCRATCH}{digest(self._owner)}-"
        with ExitStack() as stack:
            with self._locked():
                for other in self.folder.glob(f"{SCRATCH}*"):
                    if is_abandoned(other):
                        shutil.rmtree(other, ignore_errors=True)
                    elif other.name.startswith(claim) and self.input not in other.name:
                        raise OutputTakenError(f"{self.folder}: another run is writing there. Change --out.")
                self.check()
                scratch = tempfile.TemporaryDirectory("", f"{claim}{self.input}-", self.folder, True)
                stack.enter_context(FileLock(Path(stack.enter_context(scratch), LOCK)))
            (draft := Path(scratch.name, "draft")).mkdir()
            yield draft

    def _manifest(self) -> dict[str, _Written]:
        with suppress(HaustraError):  # With none that can be read, nothing is ours.
            return FORMAT.read(self.folder / MANIFEST, _Manifest).files
        return {}

    def _owns(self, path: Path, files: dict[str, _Written]) -> bool:
        written = files.get(path.relative_to(self.folder).as_posix())
        return (
            written is not None
            and (written.owner, written.input) == (self._owner, self.input)
            and path.is_file()
            and not path.is_symlink()
            and file_digest(path) in written.digests
        )

    def _commit(self, draft: Path) -> None:
        files, new, moves = self._manifest(), {}, {}
        old = {name: files[name] for name in files if self._owns(self.folder / name, files)}
        drafts = {path.relative_to(draft).as_posix(): path for path in draft.rglob("*") if path.is_file()}
        for name in sorted(drafts, key=lambda name: (name == self._owner, name)):
            for path in numbered(self.folder / name):
                taken = path.relative_to(self.folder).as_posix()
                if (taken in old or not _is_there(path)) and (taken == name or taken not in drafts):
                    break
            if taken != name:
                log.warning("%s is not this run's to replace, so it wrote %s.", self.folder / name, path.name)
            new[taken] = _Written(self._owner, self.input, [file_digest(drafts[name])])
            self.paths[name] = moves[drafts[name]] = path
        either = {
            name: replace(new[name], digests=old[name].digests + new[name].digests)
            for name in new.keys() & old
        }
        self._list(files | new | either)
        for name in old.keys() - new.keys():
            (self.folder / name).unlink()
            with suppress(OSError):
                (self.folder / name).parent.rmdir()
        for source, path in moves.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            commit(source, path)
        kept = {name: written for name, written in files.items() if (self.folder / name).exists()}
        self._list(kept | new)

    def _list(self, files: dict[str, _Written]) -> None:
        """Call it under the lock. The draft has one name, so the next run replaces what a kill left."""
        draft = self.folder / f"{MANIFEST}.new"
        draft.write_text(FORMAT.dumps(_Manifest(dict(sorted(files.items())))), encoding="utf-8")
        commit(draft, self.folder / MANIFEST)


@contextmanager
def writing_file(path: Path, input_digest: str) -> Iterator[Path]:
    """`Output.writing` for a command whose `--out` is one file. It yields the path to write to."""
    with Output(path.parent, input_digest, [path.name]).writing() as draft:
        yield draft / path.name


@contextmanager
def rewriting(folder: Path, path: Path) -> Iterator[Path]:
    """Yield a path for the new content of a file under `folder`. If it was Haustra's own, it stays so."""
    output, name = Output(folder, "", ()), path.relative_to(folder).as_posix()
    with replacing(path) as draft:
        yield draft
        draft.chmod(path.stat().st_mode)
        with output._locked():
            files, old = output._manifest(), file_digest(path)
            if name in files and old in files[name].digests:
                output._list(files | {name: replace(files[name], digests=[old, file_digest(draft)])})


def numbered(path: Path) -> Iterator[Path]:
    """`a.mrk.json`, then `a-2.mrk.json`, and so on."""
    stem, dot, suffixes = path.name.partition(".")
    yield path
    yield from (path.with_name(f"{stem}-{number}{dot}{suffixes}") for number in count(2))


def _is_there(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def is_abandoned(draft: Path) -> bool:
    with suppress(Timeout, OSError):
        if not (draft / LOCK).exists():
            is_claim = draft.name.count("-") > 1  # It gets its lock as it is made, so its run has died.
            return is_claim or time.time() - draft.stat().st_mtime > STALE_AFTER_S
        with FileLock(draft / LOCK, blocking=False):
            return True
    return False
