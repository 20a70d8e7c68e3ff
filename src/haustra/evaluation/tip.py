"""How far the navigator was from the truth."""

import numpy as np

WRONG_MM = 50.0


def score(
    truth_mm: np.ndarray, arc_mm: np.ndarray, low_mm: np.ndarray, high_mm: np.ndarray, state: np.ndarray
) -> dict[str, float]:
    """Along the centerline, over every given frame, lost ones included."""
    errors_mm = abs(arc_mm - truth_mm)
    return {
        "median_error_mm": float(np.median(errors_mm)),
        "mean_error_mm": float(errors_mm.mean()),
        "p95_error_mm": float(np.percentile(errors_mm, 95)),
        "interval_coverage": float(np.mean((low_mm <= truth_mm) & (truth_mm <= high_mm))),
        "confidently_wrong": float(np.mean((state == "tracking") & (errors_mm > WRONG_MM))),
    }
