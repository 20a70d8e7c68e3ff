"""The options for sensors, which `detect`, `live` and `navigate` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from haustra.errors import HaustraError
from haustra.storage.digests import content_digest, digest
from haustra.storage.files import StrPath

if TYPE_CHECKING:  # They bring in SciPy, which video alone does not need.
    from haustra.colon.anatomy import Colon
    from haustra.geometry.registration import Registration
    from haustra.navigation.navigator import Navigator
    from haustra.scope.recording import Recording

LONGEST_DELAY_S = 10.0


def refuse_without(needed: str, value: object, **options: object) -> None:
    """An option that cannot apply is an error, and is never ignored."""
    if not value and (given := [name for name, option in options.items() if option]):
        raise HaustraError(
            f"--{given[0].replace('_', '-')} applies only with {needed}. Give that too, or leave it out."
        )


@dataclass(frozen=True)
class Guide:
    colon: "Colon"
    navigator: "Navigator"
    registration: "Registration | None"


@dataclass(frozen=True)
class TrackingOptions:
    tracker: str = ""
    plan: str = ""
    registration: str = ""
    sensors: tuple[str, ...] = ()
    delay_s: float = 0.0
    shape: str = ""

    @classmethod
    def of(
        cls,
        tracker: StrPath | None,
        plan: StrPath | None,
        registration: StrPath | None,
        sensors: Sequence[str],
        delay_s: float = 0.0,
        shape: StrPath | None = None,
    ) -> "TrackingOptions":
        return cls(
            str(tracker or ""),
            str(plan or ""),
            str(registration or ""),
            tuple(sensors),
            delay_s,
            str(shape or ""),
        )

    def __post_init__(self) -> None:
        refuse_without(
            "--tracker",
            self.tracker,
            plan=self.plan,
            shape=self.shape,
            sensor=self.sensors,
            delay=self.delay_s,
        )
        refuse_without("--plan", self.plan or self.shape, registration=self.registration)
        if not abs(self.delay_s) <= LONGEST_DELAY_S:
            raise HaustraError(
                f"The delay is {self.delay_s} s. Give it in seconds, up to {LONGEST_DELAY_S:g}."
            )

    def beside(self, name: str) -> Path | None:
        """A file in the recording's folder, whether `tracker` names the folder or its `recording.csv`."""
        from haustra.scope.reading import RECORDING_IN_FOLDER

        path = Path(self.tracker)
        path = (path.parent if path.name == RECORDING_IN_FOLDER else path) / name
        return path if self.tracker and path.is_file() else None

    @property
    def is_simulated(self) -> bool:
        if not self.tracker:
            return False
        from haustra.simulation.truth import SHAPES_FILE

        return bool(self.beside(SHAPES_FILE))

    def guide(self) -> Guide | None:
        """A new navigator. Unless a shape model takes its place, the plan is trained if it needs that."""
        if not (self.plan or self.shape):
            return None
        from haustra.navigation.navigator import Navigator
        from haustra.navigation.placement import register_landmarks
        from haustra.navigation.plan import load_colon
        from haustra.shape.methods import load_estimator
        from haustra.workflows.plan import ready_plan

        registered = register_landmarks(path) if (path := self.landmarks()) else None
        ct_from_tracker = registered.fixed_from_moving if registered else None
        if not self.shape:
            navigator = Navigator(ready_plan(self.plan), ct_from_tracker)
            return Guide(navigator.colon, navigator, registered)
        colon, shape = load_colon(self.plan) if self.plan else None, load_estimator(self.shape)
        try:
            navigator = Navigator(colon, ct_from_tracker, shape=shape)
        except HaustraError as error:
            raise HaustraError(f"{self.shape}: {error}") from None
        return Guide(navigator.colon, navigator, registered)

    def recording(self) -> "Recording | None":
        if not self.tracker:
            return None
        from haustra.scope.reading import read_recording

        return read_recording(self.tracker, self.sensors)

    def recording_digest(self) -> str:
        from haustra.scope.reading import RECORDING_IN_FOLDER

        return content_digest([self.beside(RECORDING_IN_FOLDER) or Path(self.tracker)])

    def digest(self) -> str:
        """Changes when a file's content or an option does."""
        if not self.tracker:
            return ""
        files = (
            [*Path(self.plan).glob("*.safetensors"), *filter(None, [self.landmarks()])] if self.plan else []
        )
        return digest(self.recording_digest(), content_digest(files), self.sensors, self.delay_s)

    def landmarks(self) -> Path | None:
        from haustra.navigation.placement import REGISTRATION_FILE

        return Path(self.registration) if self.registration else self.beside(REGISTRATION_FILE)
