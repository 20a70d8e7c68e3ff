"""`haustra train`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from haustra.errors import HaustraError, require_extra
from haustra.evaluation.metrics import BoxMetrics
from haustra.pages.training_curves import plot_curves
from haustra.runtime.model import SHIPPED, Model
from haustra.storage.files import StrPath, existing
from haustra.threads import cores
from haustra.workflows.training_data import TrainingData

if TYPE_CHECKING:
    from haustra.training.ivy.loop import Point


@dataclass(frozen=True)
class Trained:
    model: Path
    validation: BoxMetrics
    shipped: BoxMetrics
    """The shipped model on the same pictures."""


def train(
    data: TrainingData,
    out: StrPath,
    *,
    recipe: str = "default",
    start: StrPath | None = None,
    backbone: StrPath | None = None,
    teacher: StrPath | None = None,
    steps: int | None = None,
    mixup: str | None = None,
    gamma: float | None = None,
    seed: int = 0,
    terms: Sequence[str] = (),
) -> Trained | None:
    """Train a detector, and write `out/model.onnx`. Called again after a kill, it goes on where it was.

    `start` is a model file or `"imagenet"`; by default it is the shipped model where the recipe allows.
    `teacher` is a model of the large recipe, for the default one to learn from.
    `mixup` is `"none"`, `"beta:ALPHA"` or `"discrete:C:P"`. Under `torchrun`, only rank 0 gets a result.
    """
    require_extra("train", "torch", "Training")
    from haustra.training.ivy.finish import Trial, write_model
    from haustra.training.ivy.mixup import parse_mixup
    from haustra.training.ivy.recipes import recipe_named
    from haustra.training.ivy.session import Run, fit

    folder, chosen = Path(out), recipe_named(recipe)
    parent, teaching = _parent(start, recipe, backbone), _teacher(teacher, recipe) if teacher else None
    if parent:
        chosen = chosen.for_tuning()
    if teaching:
        chosen = replace(chosen, augment=chosen.tuning_augment)
    if mixup is not None:
        chosen = replace(chosen, mixup=parse_mixup(mixup))
    if gamma is not None:
        chosen = replace(chosen, gamma=gamma)
    folder.mkdir(parents=True, exist_ok=True)
    material = data.gather(chosen, seed)
    steps = steps or chosen.steps_for(len(material.data.stills))
    run = Run(
        chosen,
        material.data,
        material.class_names,
        steps,
        seed,
        parent,
        existing(backbone) if backbone else None,
        teaching,
    )
    trainer = fit(run, folder, material.validation, lambda curves: _plot(folder / "curves.png", curves))
    if trainer.batches.rank:
        return None
    write_model(trainer.average.kept(), run, material.validation, terms, folder / "model.onnx")

    def figures(path: Path) -> BoxMetrics:
        model = Model(path, threads=cores())
        return BoxMetrics.of(
            Trial(model.run, model.info.size_px, material.validation).matches, model.info.threshold
        )

    return Trained(folder / "model.onnx", figures(folder / "model.onnx"), figures(SHIPPED))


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


def _plot(path: Path, points: "list[Point]") -> None:
    curves = {
        "Detection loss": [point.detection_loss for point in points],
        "TCR loss": [point.coherence_loss for point in points],
        "Validation AP50": [point.validation_ap50 for point in points],
    }
    plot_curves(path, [point.step for point in points], curves)
