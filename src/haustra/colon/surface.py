"""The lumen's wall as triangles."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.measure import marching_cubes
from trimesh import Trimesh
from trimesh.exchange.stl import export_stl

from haustra.colon.volume import Volume

STL_HEADER = b"Haustra colon surface. SPACE=LPS"  # Slicer takes the coordinate system from this.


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
        stl = export_stl(Trimesh(self.vertices_mm, self.triangles, process=False))
        path.write_bytes(STL_HEADER.ljust(80) + stl[80:])
