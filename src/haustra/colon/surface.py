"""The lumen's wall as triangles."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.measure import marching_cubes

from haustra.colon.volume import Volume
from haustra.storage.files import replacing

STL_HEADER = b"Haustra colon surface. SPACE=LPS"  # Slicer takes the coordinate system from this.
STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


@dataclass(frozen=True)
class Surface:
    vertices_mm: np.ndarray
    triangles: np.ndarray
    """Counter-clockwise, seen from outside."""

    @classmethod
    def of(cls, lumen: Volume, step: int = 1) -> "Surface":
        """With a vertex every `step` voxels."""
        smooth = ndimage.gaussian_filter(np.pad(lumen.voxels, 2).astype(np.float32), 0.7)
        vertices, triangles = marching_cubes(smooth, 0.45, step_size=step, allow_degenerate=False)[:2]
        mirrored = np.linalg.det(lumen.lps_from_index) < 0
        return cls(lumen.to_lps(vertices - 2), triangles if mirrored else triangles[:, ::-1])

    def write_stl(self, path: Path) -> None:
        facets = np.zeros(len(self.triangles), STL_TRIANGLE)
        facets["corners"] = corners = self.vertices_mm[self.triangles]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        facets["normal"] = normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12)
        with replacing(path) as draft:
            draft.write_bytes(STL_HEADER.ljust(80) + len(facets).to_bytes(4, "little") + facets.tobytes())
