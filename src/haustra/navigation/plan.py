"""A plan: one patient's colon with the model that was trained on it."""

from dataclasses import dataclass
from pathlib import Path

from haustra.colon.anatomy import Colon
from haustra.errors import HaustraError
from haustra.navigation.model import PatientModel
from haustra.shape.estimator import Estimator
from haustra.shape.methods import load_estimator
from haustra.storage.files import StrPath, existing

PROCEDURES = 64  # Simulated for training.
COLON_FILE = "colon.safetensors"
MODEL_FILE = "model.safetensors"
SHAPE_FILE = "shape.safetensors"


@dataclass(frozen=True)
class Plan:
    """All that a `Navigator` needs of one patient. `ready_plan` opens a plan's folder."""

    colon: Colon
    model: PatientModel
    shape: Estimator | None = None
    """Trained on the markers of `plan --recordings`, if they had any."""

    def save(self, folder: StrPath) -> None:
        self.colon.save(Path(folder) / COLON_FILE)
        self.save_models(Path(folder))

    def save_models(self, folder: Path) -> None:
        self.model.save(folder / MODEL_FILE)
        if self.shape:
            self.shape.save(folder / SHAPE_FILE)

    @classmethod
    def load(cls, folder: StrPath) -> "Plan":
        colon = load_colon(folder)
        if not (Path(folder) / MODEL_FILE).exists():
            raise HaustraError(
                f"{folder}: this plan is not trained yet. Run `haustra plan` without --no-train."
            )
        model = PatientModel.load(Path(folder) / MODEL_FILE)
        if not model.was_trained_on(colon):
            raise HaustraError(
                f"{Path(folder) / MODEL_FILE}: it was trained on another colon than this plan's. "
                "Move it away, and the plan is trained when it is next used."
            )
        shape_file = Path(folder) / SHAPE_FILE
        return cls(colon, model, load_estimator(shape_file) if shape_file.exists() else None)


def load_colon(folder: StrPath) -> Colon:
    if not (existing(folder) / COLON_FILE).exists():
        raise HaustraError(f"{folder}: this is not a plan. Give the folder that `haustra plan` wrote.")
    return Colon.load(Path(folder) / COLON_FILE)
