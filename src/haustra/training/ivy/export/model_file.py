"""After the last step: the graph, int8 if it costs little, and the operating point."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from haustra.detection.boxes import LOWEST_SCORE, distinct
from haustra.evaluation.matching import Matches
from haustra.progress import log
from haustra.runtime.model import ModelInfo
from haustra.storage.files import replacing
from haustra.training.ivy.data.samples import Sample, resized
from haustra.training.ivy.export.graph import describe, export_graph, runner
from haustra.training.ivy.networks.base import Network
from haustra.training.ivy.run import Run

INT8_MAY_COST_AP50 = 0.01
CALIBRATION_PICTURES = 200
# With fewer polyp-free images, even none with a box does not show a rate under 5% (the rule of three). There
# is then no evidence that a threshold under the parent's is safe.
LEAST_POLYP_FREE = 60


def validate(
    predict: Callable[[np.ndarray], Sequence[np.ndarray]], size_px: int, samples: Sequence[Sample]
) -> Matches:
    """`predict` gives a picture's candidate boxes and their scores."""
    candidates = (predict(resized(sample, size_px)) for sample in samples)
    found = [distinct(xyxy, scores, LOWEST_SCORE) for xyxy, scores in candidates]
    return Matches.of([sample.xyxy for sample in samples], found)


def write_model(
    network: Network, run: Run, validation: Sequence[Sample], terms: Sequence[str], path: Path
) -> None:
    recipe, size = run.recipe, run.recipe.size_px
    colon = [*run.data.stills, *run.data.clear_frames]
    chosen = np.random.default_rng(run.seed).permutation(len(colon))[:CALIBRATION_PICTURES]
    pictures = [resized(colon[index], size) for index in chosen]
    log.info("Writing the model.")
    with replacing(path) as draft:
        export_graph(network, pictures[0], draft)
        matches = validate(runner(draft), size, validation)
        if recipe.to_int8:
            recipe.to_int8(draft, pictures, small := draft.with_name("int8.onnx"))
            rounded = validate(runner(small), size, validation)
            before, after = (each.average_precision() for each in (matches, rounded))
            log.info("Validation AP50 is %.3f in float32 and %.3f in int8.", before, after)
            if before - after <= INT8_MAY_COST_AP50:
                small.replace(draft)
                matches = rounded
        inherited = [term for model in (run.parent, run.teacher) if model for term in model.info.terms]
        all_terms = list(dict.fromkeys([*inherited, *terms]))
        threshold = round(matches.operating_point(), 3)
        if run.parent and sum(not len(sample.xyxy) for sample in validation) < LEAST_POLYP_FREE:
            threshold = max(threshold, run.parent.info.threshold)
        describe(draft, ModelInfo(recipe.name, size, list(run.class_names), threshold, all_terms), network)
