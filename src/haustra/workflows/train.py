"""`haustra train`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from haustra.detection.second_look import SecondLook
from haustra.errors import HaustraError, require_extra
from haustra.evaluation.metrics import BoxMetrics
from haustra.pages.training_curves import plot_curves
from haustra.runtime.model import SHIPPED, Model
from haustra.storage.files import StrPath, existing
from haustra.storage.outputs import Output
from haustra.threads import cores
from haustra.workflows.training_data import TrainingData

if TYPE_CHECKING:
    from haustra.training.ivy.loop import CurvePoint

MODEL, CURVES = "model.onnx", "curves.png"


@dataclass(frozen=True)
class Trained:
    """What `train` made.

    Attributes:
        model: The model's file.
        validation: Its figures on the validation images.
        shipped: The shipped model's on the same images.
    """

    model: Path
    validation: BoxMetrics
    shipped: BoxMetrics


def train(
    data: TrainingData,
    out: StrPath,
    *,
    recipe: str = "default",
    start: StrPath | None = None,
    backbone: StrPath | None = None,
    teacher: StrPath | None = None,
    instruments: StrPath | None = None,
    steps: int | None = None,
    mixup: str | None = None,
    gamma: float | None = None,
    seed: int = 0,
    terms: Sequence[str] = (),
) -> Trained | None:
    """Train a detector, and write `out/model.onnx`. Called again after a kill, it goes on where it was.

    Args:
        data: The stills and the video.
        out: Gets `model.onnx`, `curves.png` and the checkpoint.
        recipe: `default`, `large` or `paper`.
        start: A model to go on from, or `"imagenet"`. By default the shipped model, where the recipe allows.
        backbone: A file of backbone weights, in place of the download.
        teacher: A model of the large recipe, to distil into the default one.
        instruments: A folder of cut-out instruments, to paste into the pictures.
        steps: By default the recipe's epochs.
        mixup: `"none"`, `"beta:ALPHA"` or `"discrete:C:P"`.
        gamma: TCR's weight.
        seed: Of the split, the first weights and the batches.
        terms: The data's terms of use, which the model keeps.

    Returns:
        The model and its figures. Under `torchrun`, only rank 0 gets them.

    Raises:
        HaustraError: If the data has a fault, or `out` holds another model.
    """
    require_extra("train", "torch", "Training")
    from haustra.training.ivy.data.instruments import read_instruments
    from haustra.training.ivy.data.mixup import parse_mixup
    from haustra.training.ivy.export.model_file import validate, write_model
    from haustra.training.ivy.recipes import recipe_named
    from haustra.training.ivy.run import Run, fit

    folder, chosen = Path(out), recipe_named(recipe)
    parent, teacher_model = _parent(start, recipe, backbone), _teacher(teacher, recipe) if teacher else None
    if parent:
        chosen = chosen.for_tuning()
    if teacher_model:
        chosen = replace(chosen, distractors=True)
    if mixup is not None:
        chosen = replace(chosen, mixup=parse_mixup(mixup))
    if gamma is not None:
        chosen = replace(chosen, gamma=gamma)
    cutouts = read_instruments(Path(instruments)) if instruments else []
    dataset = data.gather(chosen, seed)
    steps = steps or chosen.steps_for(len(dataset.data.stills))
    run = Run(
        chosen,
        replace(dataset.data, instruments=cutouts),
        dataset.class_names,
        steps,
        seed,
        parent,
        existing(backbone) if backbone else None,
        teacher_model,
    )
    output = Output(folder, run.fingerprint(1), [MODEL])
    output.check()
    trainer = fit(run, folder, dataset.validation, partial(_plot, Output(folder, output.input, (), CURVES)))
    if trainer.batches.rank:
        return None
    with output.writing() as draft:
        figures = write_model(trainer.average.kept(), run, dataset.validation, terms, draft / MODEL)
    shipped = Model(SHIPPED, threads=cores())
    matches = validate(shipped.run, shipped.info.size_px, dataset.validation, SecondLook())
    return Trained(folder / MODEL, figures, BoxMetrics.of(matches, shipped.info.threshold))


def _parent(start: StrPath | None, recipe: str, backbone: StrPath | None) -> Model | None:
    if start == "imagenet" or (start is None and (recipe != "default" or backbone)):
        return None
    parent = Model(Path(start or SHIPPED))
    if parent.info.recipe != recipe:
        raise HaustraError(f"{start}: it was made by another recipe. Add --recipe {parent.info.recipe}.")
    return parent


def _teacher(path: StrPath, recipe: str) -> Model:
    teacher = Model(Path(path))
    if (teacher.info.recipe, recipe) != ("large", "default"):
        raise HaustraError(f"{path}: a teacher is made by --recipe large, and teaches the default recipe.")
    return teacher


def _plot(output: Output, points: "list[CurvePoint]") -> None:
    curves = {
        "Detection loss": [point.detection_loss for point in points],
        "TCR loss": [point.coherence_loss for point in points],
        "Validation AP50": [point.validation_ap50 for point in points],
    }
    with output.writing() as draft:
        plot_curves(draft / CURVES, [point.step for point in points], curves)
