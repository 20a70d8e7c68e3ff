"""The colonoscope shape features of the SEN paper, section 2.3."""

import numpy as np

from haustra.shape.layout import ScopeShape


def structure_features(scope: ScopeShape) -> np.ndarray:
    """A(t) = {p_n, d_n, l}: (6 * sensors + 1,) positions, directions and the insertion length."""
    return np.concatenate([scope.position_mm.ravel(), scope.direction.ravel(), [scope.length_mm]])


def positional_relations(position_mm: np.ndarray) -> np.ndarray:
    """P(t), Fig. 1c: the (sensors, sensors) distances between positions."""
    apart_mm = position_mm[:, None] - position_mm
    return np.sqrt(np.vecdot(apart_mm, apart_mm))


def directional_relations(direction: np.ndarray) -> np.ndarray:
    """D(t), Fig. 1d: the (sensors, sensors) inner products of directions."""
    return direction @ direction.T


def paper_features(scope: ScopeShape) -> np.ndarray:
    """A(t), P(t) and D(t) as one vector, in that order."""
    relations = positional_relations(scope.position_mm), directional_relations(scope.direction)
    return np.concatenate([structure_features(scope), *(matrix.ravel() for matrix in relations)])


def structure_size(sensors: int) -> int:
    """How many of `paper_features` are A(t). P(t) and D(t) follow."""
    return 6 * sensors + 1
