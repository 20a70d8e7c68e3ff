"""Splits that keep each patient, recording and near-duplicate image on one side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from haustra.labels.duplicates import duplicate_pairs, fingerprints
from haustra.labels.footage import Interval
from haustra.labels.patients import patient_key
from haustra.labels.types import Fault, LabelledImage

HELD_OUT_FRACTION = 0.15
COMPARED_FRAMES = 200  # Of each folder of frames in the footage, evenly spread.
MORE_PATIENTS = "Give boxed stills of several patients; near-duplicates count as one."

Item = LabelledImage | Interval


@dataclass(frozen=True)
class Leak:
    """Something that is on both sides of a split."""

    training: Path
    validation: Path
    shared: str
    """`patient or recording`, `sequence`, `file` or `image`."""

    @property
    def fault(self) -> Fault:
        relation = "a near-duplicate of" if self.shared == "image" else f"the same {self.shared} as"
        problem = f"it is for validation, and {relation} {self.training}, which is for training."
        return Fault(self.validation, problem, "Keep the two on one side of the split.")


@dataclass(frozen=True)
class Split:
    stills: Sequence[LabelledImage]
    footage: Sequence[Interval]
    validation: Sequence[LabelledImage]
    validation_footage: Sequence[Interval] = ()
    leaks: Sequence[Leak] = ()
    damaged: Sequence[Fault] = ()
    """Labelled images that do not decode."""

    @property
    def faults(self) -> list[Fault]:
        return [*(leak.fault for leak in self.leaks), *self.damaged]

    @property
    def lack(self) -> str:
        """Why nothing could be learnt or judged, if so."""
        for name, images in (("training", self.stills), ("validation", self.validation)):
            if not any(len(image.xyxy) for image in images):
                return f"the {name} stills hold no polyp."
        return ""


def held_out(groups: Sequence[str], fraction: float, seed: int) -> np.ndarray:
    """Which items to hold out: whole groups, about `fraction` of the items, never all. "" is no group."""
    names = [group or f"\0{number}" for number, group in enumerate(groups)]
    _, group_of, sizes = np.unique(names, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    count = int(np.abs(np.cumsum(sizes[order]) - fraction * len(names)).argmin()) + 1 if names else 0
    return np.isin(group_of, order[: min(count, len(sizes) - 1)])


def find_leaks(training: Sequence[Item], validation: Sequence[Item]) -> list[Leak]:
    """Find what is on both sides of a split.

    Args:
        training: Labelled images, or intervals of video.
        validation: Likewise.

    Returns:
        A pair for each shared patient, sequence or file, and for each other near-duplicate in `validation`.
    """
    return _Ties([*training, *validation]).across(len(training))


def split(
    stills: Sequence[LabelledImage],
    footage: Sequence[Interval],
    validation: Sequence[LabelledImage] | None,
    seed: int = 0,
) -> Split:
    """The given split with its leaks or, without `validation`, one that holds out some patients."""
    ties = _Ties([*stills, *footage, *(validation or ())])
    if validation is not None:
        return Split(stills, footage, validation, (), ties.across(len(stills) + len(footage)), ties.damaged)
    families = ties.families()
    of_stills, of_footage = families[: len(stills)], families[len(stills) :]
    held = held_out(of_stills, HELD_OUT_FRACTION, seed)
    clear = [
        family for family, interval in zip(of_footage, footage, strict=True) if interval.label == "clear"
    ]
    away = set(compress(clear, held_out(clear, HELD_OUT_FRACTION, seed))) - set(of_stills)
    away.update(compress(of_stills, held))
    return Split(
        list(compress(stills, ~held)),
        list(compress(footage, (family not in away for family in of_footage))),
        list(compress(stills, held)),
        [
            each
            for each in compress(footage, (family in away for family in of_footage))
            if each.label == "clear"
        ],
        damaged=ties.damaged,
    )


class _Ties:
    """What binds items together. Each image is read once."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._items = items
        self._sharing: dict[tuple[str, object], list[int]] = {}
        shown: dict[Path, int] = {}
        for at, item in enumerate(items):
            for key in _keys(item):
                self._sharing.setdefault(key, []).append(at)
            for image_file in _image_files(item):
                self._sharing.setdefault(("file", image_file.resolve()), []).append(at)
                shown.setdefault(image_file, at)
        self._image_files, self._owners = list(shown), np.array(list(shown.values()), int)
        prints, faults = fingerprints(self._image_files)
        self.damaged = [fault for fault in faults if isinstance(items[shown[fault.file]], LabelledImage)]
        self._duplicates = duplicate_pairs(prints)

    def across(self, border: int) -> list[Leak]:
        """The leaks between the items before `border` and the rest."""
        leaks, named = [], set[int]()
        for (shared, _), members in self._sharing.items():
            beyond = [at for at in members if at >= border]
            if members[0] < border and not named.issuperset(beyond):
                leaks.append(Leak(_path(self._items[members[0]]), _path(self._items[beyond[0]]), shared))
                named.update(beyond)
        for first, second in self._duplicates:
            if self._owners[first] < border <= (owner := self._owners[second]) and owner not in named:
                leaks.append(Leak(self._image_files[first], self._image_files[second], "image"))
                named.add(owner)
        return leaks

    def families(self) -> list[str]:
        """For each item, a name that it has in common with all that are tied to it, however indirectly."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        shared = [(members[0], at) for members in self._sharing.values() for at in members[1:]]
        pairs = np.vstack([np.array(shared, int).reshape(-1, 2), self._owners[self._duplicates]])
        graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (len(self._items),) * 2)
        return [str(family) for family in connected_components(graph, directed=False)[1]]


def _keys(item: Item) -> Iterator[tuple[str, object]]:
    if item.group:
        yield "patient or recording", patient_key(item.group)
    if isinstance(item, Interval):
        if not item.files:
            yield "file", item.source.path.resolve()
    elif item.sequence:
        yield "sequence", item.sequence


def _image_files(item: Item) -> Sequence[Path]:
    return (
        item.files[:: len(item.files) // COMPARED_FRAMES + 1] if isinstance(item, Interval) else [item.path]
    )


def _path(item: Item) -> Path:
    return item.source.path if isinstance(item, Interval) else item.path
