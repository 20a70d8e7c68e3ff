"""After the last step: the graph, int8 if it costs little, the scene probe, and the operating point."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from haustra.detection.boxes import LOWEST_SCORE, distinct
from haustra.evaluation.matching import Matches
from haustra.progress import log
from haustra.runtime.model import ModelInfo
from haustra.storage.files import replacing
from haustra.training.ivy.export import add_scene_probe, describe, export_graph, runner
from haustra.training.ivy.network import Network
from haustra.training.ivy.samples import Sample, shown
from haustra.training.ivy.scene_probe import fit_scene_probe
from haustra.training.ivy.session import Run

INT8_MAY_COST_AP50 = 0.01
CALIBRATION_PICTURES = 200
PROBE_VIEWS = 6  # Of each picture, for the scene probe,
PROBE_PIXELS = 3000 * 256**2  # up to this many pixels in all.


class Trial:
    """A graph, tried on some samples. `predict` gives a picture's candidate boxes, their scores, and more."""

    def __init__(
        self, predict: Callable[[np.ndarray], Sequence[Any]], size_px: int, samples: Sequence[Sample]
    ) -> None:
        self.predict, self.last_outputs, found = predict, [], []
        for sample in samples:
            xyxy, scores, last = predict(shown(sample, size_px))
            found.append(distinct(xyxy, scores, LOWEST_SCORE))
            self.last_outputs.append(last)
        self.matches = Matches.of([sample.xyxy for sample in samples], found)


def write_model(
    network: Network, run: Run, validation: Sequence[Sample], terms: Sequence[str], path: Path
) -> None:
    recipe, size = run.recipe, run.recipe.size_px
    colon = [*run.data.stills, *run.data.clear_frames]
    chosen = np.random.default_rng(run.seed).permutation(len(colon))[:CALIBRATION_PICTURES]
    pictures = [shown(colon[index], size) for index in chosen]
    log.info("Writing the model.")
    with replacing(path) as draft:
        export_graph(network, pictures[0], draft)
        trial = Trial(runner(draft), size, validation)
        if recipe.to_int8:
            recipe.to_int8(draft, pictures, small := draft.with_name("int8.onnx"))
            rounded = Trial(runner(small), size, validation)
            before, after = (each.matches.average_precision() for each in (trial, rounded))
            log.info("Validation AP50 is %.3f in float32 and %.3f in int8.", before, after)
            if before - after <= INT8_MAY_COST_AP50:
                small.replace(draft)
                trial = rounded
        # On the graph that will run: rounding to int8 moves a gist farther than another scene does.
        count = min(PROBE_VIEWS * len(colon), PROBE_PIXELS // size**2)
        probe = fit_scene_probe(lambda rgb: trial.predict(rgb)[2], colon, size, count, run.seed)
        probe.spare(torch.tensor(np.stack(trial.last_outputs)))
        add_scene_probe(draft, probe)
        inherited = [term for model in (run.parent, run.teacher) if model for term in model.info.terms]
        all_terms = list(dict.fromkeys([*inherited, *terms]))
        threshold = round(trial.matches.operating_point(), 3)
        describe(draft, ModelInfo(recipe.name, size, list(run.class_names), threshold, all_terms), network)
