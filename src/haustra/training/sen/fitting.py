"""SEN's training (SEN paper, section 3.3). The paper names no loss or optimiser; these are our choice."""

import numpy as np
import torch
from torch import nn

from haustra.errors import HaustraError
from haustra.progress import progress
from haustra.shape.estimator import TrainingSet
from haustra.shape.estimators.framewise import FeatureTable
from haustra.shape.estimators.sen import PAST_FRAMES, Sen, SenWithoutRelative
from haustra.training.sen.network import ShapeEstimationNetwork

BATCH = 50
EPOCHS = 480
LEARNING_RATE = 1e-3
WEIGHT_DECAY = 1e-2  # Without it, 480 epochs learn each run's own offset by heart.


def fit_sen(training: TrainingSet, seed: int = 0, relative: bool = True, epochs: int = EPOCHS) -> Sen:
    table = FeatureTable.of(training)
    now = np.flatnonzero(table.run[PAST_FRAMES:] == table.run[:-PAST_FRAMES]) + PAST_FRAMES
    if not now.size:
        raise HaustraError(f"SEN needs a recording of over {PAST_FRAMES} frames. Use longer recordings.")
    centre, scale = table.standardisation()
    scale_mm = max(table.displacement_mm.std(), 1e-3)
    features = torch.tensor((table.features - centre) / scale, dtype=torch.float32)
    targets = torch.tensor(table.displacement_mm[now] / scale_mm, dtype=torch.float32)
    windows = torch.tensor(now + np.arange(-PAST_FRAMES, 0)[:, None])

    with torch.random.fork_rng(devices=[]), progress("Training SEN", epochs) as advance:
        torch.manual_seed(seed)
        network = ShapeEstimationNetwork(len(training.layout.sensors), len(training.mean_mm), relative)
        optimiser = _optimiser(network)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
        for _ in range(epochs):
            for batch in torch.randperm(len(now)).split(BATCH):
                left = network(features, windows[:, batch]) - targets[batch]
                optimiser.zero_grad()
                left.view(-1, 3).norm(dim=1).mean().backward()  # Equation 1.
                optimiser.step()
            _drop_vanished(network)
            schedule.step()
            advance(1)

    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    arrays = {"mean_mm": training.mean_mm, "centre": centre, "scale": scale, "scale_mm": np.array([scale_mm])}
    return (Sen if relative else SenWithoutRelative)(training.layout, arrays | weights)


def _optimiser(network: ShapeEstimationNetwork) -> torch.optim.Adam:
    """The convolutions' few weights are spared the decay, which would switch their path off."""
    groups = [
        {"params": layer.parameters(), "weight_decay": 0 if layer is network.convolutions else WEIGHT_DECAY}
        for layer in (network.convolutions, nn.ModuleList([network.lstm, network.hidden, network.output]))
    ]
    return torch.optim.Adam(groups, LEARNING_RATE, fused=True)


@torch.no_grad()
def _drop_vanished(network: nn.Module) -> None:
    """Decay drives unused weights towards denormal numbers, on which a CPU is many times slower."""
    for weights in network.parameters():
        weights[weights.abs() < 1e-10] = 0
