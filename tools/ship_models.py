"""Make the shipped pair of networks: python tools/ship_models.py VALIDATION_LABELS SMALL LARGE...

The large models are stages of one training. The mean of their weights ships in int8, and cannot be trained
further. The threshold is chosen for the pair.
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from haustra.detection.second_look import SecondLook
from haustra.labels.read import read_labels
from haustra.runtime.model import SECOND_LOOK, SHIPPED, Model
from haustra.training.ivy.data.samples import still_samples
from haustra.training.ivy.export.graph import describe, export_graph
from haustra.training.ivy.export.int8 import quantize_products
from haustra.training.ivy.export.model_file import validate
from haustra.training.ivy.networks.weights import inherit
from haustra.training.ivy.recipes import DEFAULT, LARGE


def main(labels: Path, small_path: Path, *large_paths: Path) -> None:
    small, stages = Model(small_path), [Model(path) for path in large_paths]
    names, large = small.info.class_names, stages[-1]
    network = LARGE.network(len(names), False)
    states = [inherit(LARGE.network(len(names), False), stage, names).state_dict() for stage in stages]
    network.load_state_dict(
        {name: torch.stack([state[name] for state in states]).float().mean(dim=0) for name in states[0]}
    )
    export_graph(network, np.zeros((large.info.size_px, large.info.size_px, 3), np.uint8), SECOND_LOOK)
    quantize_products(SECOND_LOOK, [], SECOND_LOOK)
    describe(SECOND_LOOK, large.info, None)

    samples = still_samples(read_labels(labels).merged().images, names, DEFAULT.stored_px)
    threshold = round(validate(small.run, small.info.size_px, samples, SecondLook()).operating_point(), 3)
    terms = list(dict.fromkeys([*small.info.terms, *large.info.terms]))
    shutil.copyfile(small_path, SHIPPED)
    info = replace(small.info, threshold=threshold, terms=terms, second_look=True)
    describe(SHIPPED, info, inherit(DEFAULT.network(len(names), False), small, names))
    print(f"The threshold is {threshold}.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
