"""Match the camera's clock to the tracker's: the colon moves when the scope does."""

import numpy as np
from scipy import ndimage, signal

from haustra.errors import HaustraError
from haustra.scope.recording import Recording

STEP_S = 0.02
SLOWEST_S = 2.0  # Slower changes of speed say where the scope is, not when.
LEAST_OVERLAP = 0.7  # Of the shorter recording.
LEAST_CORRELATION = 0.5
LEAST_LEAD = 0.15  # Over the best match that is more than a second away.


def _speed(time_s: np.ndarray, points_mm: np.ndarray, span_s: float) -> np.ndarray:
    """Quick changes in the points' mean speed over `span_s`, at every `STEP_S` from the first frame."""
    grid_s = np.arange(time_s[0], time_s[-1] + STEP_S / 2, STEP_S)
    moved_mm = []
    for track_mm in points_mm.swapaxes(0, 1):
        seen = ~np.isnan(track_mm[:, 0])
        if seen.any():
            ends_s = np.add.outer([-span_s / 2, span_s / 2], grid_s)
            ends_mm = np.array([np.interp(ends_s, time_s[seen], axis) for axis in track_mm[seen].T])
            moved_mm.append(np.diff(ends_mm, axis=1)[:, 0] ** 2)
    speed = np.sqrt(np.sum(moved_mm, axis=(0, 1))) if moved_mm else np.zeros(len(grid_s))
    return speed - ndimage.gaussian_filter1d(speed, SLOWEST_S / STEP_S)


def match_clocks(tracker: Recording, camera_s: np.ndarray, markers_mm: np.ndarray) -> tuple[float, float]:
    """How many seconds into the tracker's recording the camera's first frame falls, and the correlation."""
    span_s = 2 * float(np.median(np.diff(camera_s))) if len(camera_s) > 1 else STEP_S
    scope, colon = _speed(tracker.time_s, tracker.position_mm, span_s), _speed(camera_s, markers_mm, span_s)
    scope_ones, colon_ones = np.ones(len(scope)), np.ones(len(colon))
    energy = signal.correlate(scope**2, colon_ones) * signal.correlate(scope_ones, colon**2)
    correlation = signal.correlate(scope, colon) / np.sqrt(energy.clip(1e-9))
    correlation[signal.correlate(scope_ones, colon_ones) < LEAST_OVERLAP * min(len(scope), len(colon))] = 0
    start_s = signal.correlation_lags(len(scope), len(colon)) * STEP_S
    best = correlation.argmax()
    rival = correlation[np.abs(start_s - start_s[best]) > 1].max(initial=0)
    if correlation[best] < max(LEAST_CORRELATION, rival + LEAST_LEAD):
        raise HaustraError(
            f"The movement of the scope and of the markers does not fix the clocks (best correlation "
            f"{correlation[best]:.2f}, next best {rival:.2f}). Give --camera-start, or begin recordings "
            "with a few uneven tugs on the scope."
        )
    return float(start_s[best]), float(correlation[best])
