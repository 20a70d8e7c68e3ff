"""What the page may ask. An edit that needs nothing from the record is its own command."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, FiniteFloat, TypeAdapter

from haustra.procedure import events

Typed = events.Note | events.PolypFields | events.ProcedureFields


@dataclass(frozen=True)
class Typing:
    """What is half typed. It is stored if the page goes away, or the console ends, before it is entered."""

    edit: Annotated[Typed, Field(discriminator="kind")] | None
    kind: Literal["typing"] = "typing"


@dataclass(frozen=True)
class StepSensitivity:
    by: Literal[-1, 1]
    kind: Literal["step-sensitivity"] = "step-sensitivity"


@dataclass(frozen=True)
class Play:
    """Go to the time `at_s`, or `by_s` on from here. What is None stays as it is."""

    at_s: FiniteFloat | None = None
    by_s: FiniteFloat = 0.0
    playing: bool | None = None
    loop_s: tuple[FiniteFloat, FiniteFloat] | tuple[()] | None = None
    kind: Literal["play"] = "play"


@dataclass(frozen=True)
class StepFrame:
    by: Literal[-1, 1]
    kind: Literal["step-frame"] = "step-frame"


@dataclass(frozen=True)
class Draw:
    """A box for the finding `id`, or for a new one if that is 0.

    It is on the best view of the finding `on`; or, if that is 0, on the video at `at_s`.
    """

    id: int
    on: int
    at_s: FiniteFloat
    xyxy: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | tuple[()]
    kind: Literal["draw"] = "draw"


@dataclass(frozen=True)
class Cut:
    id: int
    at_s: FiniteFloat
    kind: Literal["cut"] = "cut"


@dataclass(frozen=True)
class Finish:
    kind: Literal["finish"] = "finish"


Command = (
    Typed
    | events.Verdict
    | events.Cecum
    | events.Sensitivity
    | events.Merge
    | events.Undo
    | events.Blank
    | Typing
    | StepSensitivity
    | Play
    | StepFrame
    | Draw
    | Cut
    | Finish
)
COMMANDS: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="kind")])
