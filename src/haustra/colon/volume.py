"""A block of voxels that knows where it lies in the patient."""

from dataclasses import dataclass

import numpy as np

from haustra.storage.digests import digest


@dataclass(frozen=True)
class Volume:
    voxels: np.ndarray
    """Indexed (superior, posterior, left), as nearly as oblique axes allow."""
    lps_from_index: np.ndarray
    """(4, 4)."""

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.lps_from_index[:3, :3], axis=0)

    @property
    def voxel_mm3(self) -> float:
        return float(abs(np.linalg.det(self.lps_from_index[:3, :3])))

    def digest(self) -> str:
        """Of the content, whatever files it came from. Every other voxel on each axis stands for the rest."""
        planes = (digest(plane.astype(np.float32).tobytes()) for plane in self.voxels[::2, ::2, ::2])
        return digest(self.voxels.shape, (self.lps_from_index.round(2) + 0.0).tolist(), *planes)

    def to_lps(self, index: np.ndarray) -> np.ndarray:
        return np.asarray(index) @ self.lps_from_index[:3, :3].T + self.lps_from_index[:3, 3]

    def to_index(self, lps_mm: np.ndarray) -> np.ndarray:
        return (lps_mm - self.lps_from_index[:3, 3]) @ np.linalg.inv(self.lps_from_index[:3, :3]).T

    def with_voxels(
        self, voxels: np.ndarray, first: np.ndarray | int = 0, step: np.ndarray | int = 1
    ) -> "Volume":
        """Other voxels on a grid that starts at index `first` of this one, and has every `step`-th place."""
        index_from_new = np.eye(4)
        index_from_new[:3, :3] *= step
        index_from_new[:3, 3] = first
        return Volume(voxels, self.lps_from_index @ index_from_new)

    def coarsened(self, at_most_mm: float) -> "Volume":
        """The means of blocks of voxels, as large as fit in `at_most_mm`."""
        step = np.clip(at_most_mm // self.spacing_mm, 1, self.voxels.shape).astype(int)
        means = self.voxels
        for axis, size in enumerate(step):
            along = np.moveaxis(means, axis, 0)
            end = len(along) // size * size
            total = along[:end:size].astype(np.float32)
            for offset in range(1, size):
                total += along[offset:end:size]
            means = np.moveaxis(total, 0, axis)
        means /= step.prod()
        return self.with_voxels(means, (step - 1) / 2, step)

    def cropped(self) -> "Volume":
        """The box round all that is not zero, with an empty layer on each side."""
        planes = self.voxels.max(axis=0)
        used = [np.flatnonzero(line) for line in (self.voxels.any(axis=(1, 2)), planes.any(1), planes.any(0))]
        box = tuple(slice(line[0], line[-1] + 1) for line in used)
        return self.with_voxels(np.pad(self.voxels[box], 1), np.array([line[0] - 1 for line in used]))

    def distance_to_faces_mm(self, lps_mm: np.ndarray) -> np.ndarray:
        """(points, 6): to the inferior, anterior, right, superior, posterior and left edge of the scan."""
        index = self.to_index(lps_mm)
        return np.hstack([index, np.array(self.voxels.shape) - 1 - index]) * np.tile(self.spacing_mm, 2)
