"""Marks that point at a polyp without covering it."""

import cv2
import numpy as np

MARK_RGB = (61, 220, 151)  # Green is the colour that the colon has least of.
CLEARANCE_PX = 6


def draw_box(
    rgb: np.ndarray, xyxy: np.ndarray, caption: str = "", colour: tuple[int, int, int] = MARK_RGB
) -> None:
    """Corner brackets, just outside the box."""
    limit = np.array(rgb.shape[1::-1] * 2) - 3
    left, top, right, bottom = (
        np.clip(xyxy + CLEARANCE_PX * np.array([-1, -1, 1, 1]), 2, limit).astype(int).tolist()
    )
    arm = max(min(right - left, bottom - top) // 4, 6)
    corners = [
        [(x + arm * across, y), (x, y), (x, y + arm * down)]
        for x, across in ((left, 1), (right, -1))
        for y, down in ((top, 1), (bottom, -1))
    ]
    for ink, width in (((0, 0, 0), 5), (colour, 3)):
        cv2.polylines(rgb, np.array(corners, np.int32), False, ink, width, cv2.LINE_AA)
    if caption:
        draw_caption(rgb, caption, (left, top - 10 if top > 34 else bottom + 26), colour)


def draw_caption(rgb: np.ndarray, text: str, at: tuple[int, int], colour: tuple[int, int, int]) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.6, 1)
    x, y = min(at[0], rgb.shape[1] - width - 8), min(at[1], rgb.shape[0] - 8)
    cv2.rectangle(rgb, (x - 2, y - height - 3), (x + width + 6, y + 5), (0, 0, 0), -1)
    cv2.putText(rgb, text, (x + 2, y), cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, 1, cv2.LINE_AA)
