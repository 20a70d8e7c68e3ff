"""SEN at run time, in NumPy. `haustra.training.sen` defines and trains the same network in torch."""

from collections import deque
from functools import cache
from math import isqrt

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from haustra.shape.estimator import Estimator, Stream
from haustra.shape.estimators.framewise import feature_stream
from haustra.shape.features import structure_size

PAST_FRAMES = 20  # The paper's tau.
KERNEL, STRIDE = 3, 2


@cache
def patch_indices(channels: int, side: int) -> np.ndarray:
    """What each place of a convolution sees of P(t) and of D(t), which have a path each: (2, patch, places).

    They index a flat (2 * channels, side, side) image with one zero added at its end, the padding.
    """
    index = np.arange(2 * channels * side**2).reshape(2, channels, side, side)
    padded = np.pad(index, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=index.size)
    patches = sliding_window_view(padded, (KERNEL, KERNEL), axis=(2, 3))[:, :, ::STRIDE, ::STRIDE]
    return patches.transpose(0, 1, 4, 5, 2, 3).reshape(2, channels * KERNEL**2, -1).copy()


def _convolve(image: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    channels = weight.shape[1]
    patches = np.append(image, 0.0)[patch_indices(channels, isqrt(image.size // (2 * channels)))]
    return np.maximum(weight.reshape(2, len(weight) // 2, -1) @ patches + bias.reshape(2, -1, 1), 0)


class Sen(Estimator):
    """Estimates frame t from frames t - 20 to t - 1. Until there are 20, the first stands in for the rest."""

    method = "sen"

    def start(self) -> Stream:
        arrays = {name: array.astype(float) for name, array in self.arrays.items()}
        layers = [
            (arrays[name], arrays[name.replace("weight", "bias")])
            for name in sorted(arrays)
            if name.startswith("convolutions") and name.endswith("weight")
        ]
        recurrent, bias = arrays["lstm.weight_hh_l0"], arrays["lstm.bias_ih_l0"] + arrays["lstm.bias_hh_l0"]
        size = structure_size(len(self.layout.sensors))
        past: deque[np.ndarray] = deque(maxlen=PAST_FRAMES)

        def lstm_input(features: np.ndarray) -> np.ndarray:
            standard = (features - arrays["centre"]) / arrays["scale"]
            structure, relations = standard[:size], standard[size:]
            for layer in layers:
                relations = _convolve(relations, *layer)
            return (
                arrays["lstm.weight_ih_l0"] @ (np.append(structure, relations) if layers else structure)
                + bias
            )

        def displace(features: np.ndarray) -> np.ndarray:
            present = lstm_input(features)
            past.extend([present] * (PAST_FRAMES - len(past)))
            state = cell = np.zeros(recurrent.shape[1])
            for frame in past:
                gates = (frame + recurrent @ state).reshape(4, -1)  # Input, forget, candidate, output.
                opened = expit(gates)
                cell = opened[1] * cell + opened[0] * np.tanh(gates[2])
                state = opened[3] * np.tanh(cell)
            past.append(present)
            hidden = np.maximum(arrays["hidden.weight"] @ state + arrays["hidden.bias"], 0)
            return arrays["scale_mm"] * (arrays["output.weight"] @ hidden + arrays["output.bias"])

        return feature_stream(self.layout, arrays["mean_mm"], displace)


class SenWithoutRelative(Sen):
    """The paper's comparison (2): the structure features alone."""

    method = "sen-no-relative"
