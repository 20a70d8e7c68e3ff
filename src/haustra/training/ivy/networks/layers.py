"""The layers that our two networks add to their backbones."""

import torch
from torch import Tensor, nn

WIDTH = 64
EXPANSION = 3
HEADS = 4
RESIDUAL_SCALE = 0.2  # A residual branch starts quiet, so that it does not drown the backbone's features.


class _Depthwise(nn.Conv2d):
    """Stays in float32 on a CPU, where its bfloat16 gradient is ten times as slow."""

    def forward(self, features: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


def speed_up_depthwise(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, nn.Conv2d) and module.groups > 1:
            module.__class__ = _Depthwise


def pointwise(inputs: int, outputs: int = WIDTH, scale: float = 1.0) -> nn.Sequential:
    norm = nn.BatchNorm2d(outputs)
    nn.init.constant_(norm.weight, scale)
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), norm)


def separable(kernel: int, inputs: int = WIDTH, outputs: int = WIDTH) -> nn.Sequential:
    depthwise = _Depthwise(inputs, inputs, kernel, padding=kernel // 2, groups=inputs, bias=False)
    return nn.Sequential(depthwise, *pointwise(inputs, outputs), nn.ReLU(inplace=True))


class Bottleneck(nn.Module):
    """Each cell learns from its neighbours."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = EXPANSION * width
        self.branch = nn.Sequential(*separable(5, width, inner), *pointwise(inner, width, RESIDUAL_SCALE))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.branch(features)


class Attention(nn.Module):
    """Each cell learns from any other, however far away."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ask, self.answer = pointwise(width, 3 * width), pointwise(width, width, RESIDUAL_SCALE)
        self.scale = (width // HEADS) ** -0.5

    def forward(self, features: Tensor) -> Tensor:
        batch, width, rows, columns = features.shape
        parts = self.ask(features).permute(0, 2, 3, 1).reshape(batch, rows * columns, 3, HEADS, -1)
        query, key, value = parts.permute(2, 0, 3, 1, 4).unbind()
        # Written out: on a CPU, the fused kernel is slow in bfloat16.
        heard = ((query * self.scale) @ key.transpose(2, 3)).softmax(dim=3) @ value
        heard = heard.transpose(1, 2).reshape(batch, rows, columns, width)
        return features + self.answer(heard.permute(0, 3, 1, 2))
