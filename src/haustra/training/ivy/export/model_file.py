"""After the last step: the graph, int8 if it costs little, and the operating point."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from haustra.detection.boxes import LOWEST_SCORE, Detections, distinct
from haustra.detection.second_look import Opinions, SecondLook, candidates
from haustra.evaluation.matching import Matches
from haustra.evaluation.metrics import BoxMetrics
from haustra.progress import log
from haustra.runtime.model import ModelInfo
from haustra.storage.files import replacing
from haustra.training.ivy.data.samples import Sample, from_jpeg, resized
from haustra.training.ivy.export.graph import describe, export_graph, runner
from haustra.training.ivy.networks.base import Network
from haustra.training.ivy.run import Run
from haustra.video.picture import WHOLE, Frame

INT8_MAY_COST_AP50 = 0.01
SECOND_LOOK_MAY_COST_AP50 = 0.01  # It gains mostly in video, which few validation sets have much of.
CALIBRATION_PICTURES = 200
# With fewer polyp-free images, even none with a box does not show a rate under 5% (the rule of three). There
# is then no evidence that a threshold under the parent's is safe.
LEAST_POLYP_FREE = 60


def validate(
    predict: Callable[[np.ndarray], Sequence[np.ndarray]],
    size_px: int,
    samples: Sequence[Sample],
    look: SecondLook | None = None,
) -> Matches:
    """`predict` gives a picture's candidate boxes and their scores."""

    def found(sample: Sample) -> Detections:
        xyxy, scores = predict(resized(sample, size_px))
        if not look:
            return distinct(xyxy, scores, LOWEST_SCORE)
        frame = Frame(0, 0.0, from_jpeg(sample.jpeg))
        return look(frame, WHOLE, candidates(xyxy, scores), LOWEST_SCORE, Opinions())

    return Matches.of([sample.xyxy for sample in samples], list(map(found, samples)))


def write_model(
    network: Network, run: Run, validation: Sequence[Sample], terms: Sequence[str], path: Path
) -> BoxMetrics:
    """Returns the written model's figures on `validation`."""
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
        second_look = False
        if run.parent and run.parent.info.second_look:
            paired = validate(runner(draft), size, validation, SecondLook())
            before, after = (each.average_precision() for each in (matches, paired))
            log.info("Validation AP50 is %.3f alone and %.3f with the second look.", before, after)
            if second_look := before - after <= SECOND_LOOK_MAY_COST_AP50:
                matches = paired
        inherited = [term for model in (run.parent, run.teacher) if model for term in model.info.terms]
        all_terms = list(dict.fromkeys([*inherited, *terms]))
        threshold = round(matches.operating_point(), 3)
        if run.parent and sum(not len(sample.xyxy) for sample in validation) < LEAST_POLYP_FREE:
            threshold = max(threshold, run.parent.info.threshold)
        info = ModelInfo(recipe.name, size, list(run.class_names), threshold, all_terms, second_look)
        describe(draft, info, network)
    return BoxMetrics.of(matches, threshold)
