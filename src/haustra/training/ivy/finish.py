"""After the last step: the scene probe, the graph, int8 if it costs little, and the operating point."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from haustra.detection.boxes import LOWEST_SCORE, distinct
from haustra.detection.metrics import Matches
from haustra.progress import log
from haustra.runtime.model import Model, ModelInfo
from haustra.storage.files import replacing
from haustra.threads import cores
from haustra.training.ivy.export import describe, export_graph, quantise
from haustra.training.ivy.network import Network
from haustra.training.ivy.samples import Sample, shown
from haustra.training.ivy.scenes import fit_scene_probe
from haustra.training.ivy.session import Run

INT8_MAY_COST_AP50 = 0.01
CALIBRATION_PICTURES = 200
MOST_PROBE_PICTURES = 1000


def judge(model: Model, samples: Sequence[Sample]) -> Matches:
    found = [distinct(*model.run(shown(sample, model.info.size_px))[:2], LOWEST_SCORE) for sample in samples]
    return Matches.of([sample.xyxy for sample in samples], found)


def write_model(
    network: Network, run: Run, validation: Sequence[Sample], terms: Sequence[str], path: Path
) -> None:
    recipe, size = run.recipe, run.recipe.size_px
    colon = [*run.data.stills, *run.data.clear_frames]
    chosen = np.random.default_rng(run.seed).permutation(len(colon))[:CALIBRATION_PICTURES]
    pictures = [shown(colon[index], size) for index in chosen]
    probe = fit_scene_probe(network, colon, size, min(2 * len(colon), MOST_PROBE_PICTURES), run.seed)
    inherited = run.parent.info.terms if run.parent else []
    info = ModelInfo(recipe.name, size, list(run.class_names), 0.0, list(dict.fromkeys([*inherited, *terms])))

    def judged(graph: Path) -> Matches:
        describe(graph, info, network)
        return judge(Model(graph, threads=cores()), validation)

    with replacing(path) as draft:
        export_graph(network, probe, pictures[0], draft)
        matches = judged(draft)
        if recipe.try_int8:
            quantise(draft, pictures, small := draft.with_name("int8.onnx"))
            rounded = judged(small)
            before, after = matches.average_precision(), rounded.average_precision()
            log.info("Validation AP50 is %.3f in float32 and %.3f in int8.", before, after)
            if before - after <= INT8_MAY_COST_AP50:
                small.replace(draft)
                matches = rounded
        describe(draft, replace(info, threshold=round(matches.best_threshold(), 3)), network)
