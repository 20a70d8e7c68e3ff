"""The shape estimation network (SEN paper, section 2.4 and Fig. 2). The layer sizes are our choice."""

import torch
from torch import Tensor, nn

from haustra.shape.estimators.sen import KERNEL, STRIDE, patch_indices
from haustra.shape.features import structure_size

KERNELS = (4, 4)  # Of each convolutional layer, for each relation matrix.
LSTM_UNITS = 32
DENSE_UNITS = 64
DROPOUT = 0.5


class RelationConvolution(nn.Conv2d):
    """A convolution over P(t) and one over D(t), on flat images with the frames last: (pixels, frames).

    On images this small, a matrix product trains several times faster than torch's own kernels.
    """

    def __init__(self, channels: int, kernels: int, side: int) -> None:
        super().__init__(2 * channels, 2 * kernels, KERNEL, STRIDE, padding=1, groups=2)
        self.patches = torch.tensor(patch_indices(channels, side))

    def forward(self, images: Tensor) -> Tensor:
        assert self.bias is not None
        size, frames = self.patches.shape[1], images.shape[1]
        patches = nn.functional.pad(images, (0, 0, 0, 1)).index_select(0, self.patches.flatten())
        result = self.bias.view(2, -1, 1).baddbmm(self.weight.view(2, -1, size), patches.view(2, size, -1))
        return result.view(-1, frames)


class ShapeEstimationNetwork(nn.Module):
    def __init__(self, sensors: int, markers: int, relative: bool = True) -> None:
        super().__init__()
        self.structure = structure_size(sensors)
        self.convolutions = nn.ModuleList()
        channels, side = 1, sensors
        for kernels in KERNELS if relative else ():
            self.convolutions.append(RelationConvolution(channels, kernels, side))
            channels, side = kernels, -(-side // STRIDE)
        self.lstm = nn.LSTM(self.structure + relative * 2 * channels * side**2, LSTM_UNITS)
        self.hidden = nn.Linear(LSTM_UNITS, DENSE_UNITS)
        self.output = nn.Linear(DENSE_UNITS, 3 * markers)
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, features: Tensor, windows: Tensor) -> Tensor:
        """(batch, 3 * markers) from standardised (frames, features) and (past frames, batch) row numbers.

        Windows overlap, so each frame goes through the convolutions once.
        """
        needed, windows = windows.unique(return_inverse=True)
        combined, relations = features[needed].tensor_split([self.structure], dim=1)
        if self.convolutions:
            relations = relations.T
            for convolution in self.convolutions:
                relations = convolution(relations).relu()
            combined = torch.cat([combined, relations.T], dim=1)
        state = self.lstm(combined.index_select(0, windows.flatten()).unflatten(0, windows.shape))[0][-1]
        return self.output(self.dropout(self.hidden(self.dropout(state)).relu()))
