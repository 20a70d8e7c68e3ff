"""Make a small and a large model the shipped pair: python tools/ship_models.py SMALL LARGE VALIDATION_LABELS

The large one ships in int8, without its trainable weights. The threshold is chosen for the two.
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from haustra.detection.second_look import SecondLook
from haustra.labels.read import read_labels
from haustra.runtime.model import SECOND_LOOK, SHIPPED, Model
from haustra.training.ivy.data.samples import still_samples
from haustra.training.ivy.export.graph import describe, export_graph
from haustra.training.ivy.export.int8 import quantize_products
from haustra.training.ivy.export.model_file import validate
from haustra.training.ivy.networks.weights import inherit
from haustra.training.ivy.recipes import DEFAULT, LARGE


def main(small_path: Path, large_path: Path, labels: Path) -> None:
    small, large = Model(small_path), Model(large_path)
    names = small.info.class_names
    blank = np.zeros((large.info.size_px, large.info.size_px, 3), np.uint8)
    export_graph(inherit(LARGE.network(len(names), False), large, names), blank, SECOND_LOOK)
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
