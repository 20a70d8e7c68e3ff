"""The tip and the colon, live in 3D Slicer. OpenIGTLink is always RAS."""

from collections.abc import Iterator

import numpy as np
from pyigtl import MessageBase, PointMessage, StringMessage, TransformMessage

from haustra.colon.anatomy import Colon
from haustra.geometry.transforms import FLIP_RAS, pose_matrix
from haustra.navigation.navigator import Fix
from haustra.scope.igtl_server import IgtlServer

COLON_EVERY_S = 0.2  # Slicer is slow to move many points.


class SlicerLink:
    """Sends each fix that passes through it."""

    def __init__(self, server: IgtlServer, colon: Colon) -> None:
        self._server, self._centerline = server, colon.centerline
        self._colon_sent_s = -np.inf

    def __call__(self, fix: Fix) -> Fix:
        self._server.send(self._messages(fix))
        return fix

    def _messages(self, fix: Fix) -> Iterator[MessageBase]:
        if fix.state == "lost":
            yield StringMessage(f"lost: {fix.reason}", device_name="HaustraState")
            return
        place = f"{fix.arc_mm:.0f} mm ({fix.low_mm:.0f} to {fix.high_mm:.0f}), {fix.segment}"
        yield StringMessage(f"{fix.state}: {place}", device_name="HaustraState")
        behind_mm, tip_mm, ahead_mm = self._centerline.at(fix.arc_mm + np.array([-5, 0, 5])) * FLIP_RAS
        direction = (ahead_mm - behind_mm) / np.linalg.norm(ahead_mm - behind_mm)
        yield TransformMessage(pose_matrix(tip_mm, direction), device_name="HaustraTip")
        if fix.time_s >= self._colon_sent_s + COLON_EVERY_S:
            self._colon_sent_s = fix.time_s
            diameters_mm = (2 * fix.colon_radius_mm).tolist()
            yield PointMessage(fix.colon_mm * FLIP_RAS, diameters=diameters_mm, device_name="HaustraColon")
            if len(fix.scope_mm):
                yield PointMessage(fix.scope_mm * FLIP_RAS, device_name="HaustraScope")
            if fix.markers:
                markers_mm, diameters_mm = fix.markers.markers_mm, (2 * fix.markers.radius_mm).tolist()
                yield PointMessage(
                    markers_mm * FLIP_RAS, diameters=diameters_mm, device_name="HaustraMarkers"
                )
