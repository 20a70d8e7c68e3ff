"""Other tools' JSON, checked against a pydantic model."""

from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from haustra.labels.annotations import Size
from haustra.storage.formats import validated

Content = TypeVar("Content")
Id = Annotated[int | str, Field(union_mode="left_to_right")]
Side = Annotated[FiniteFloat, Field(ge=0)] | None


class Schema(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


def size_of(width: float | None, height: float | None) -> Size | None:
    """None where a tool wrote nothing, or 0."""
    return (width, height) if width and height and min(width, height) >= 1 else None


def checked(kind: type[Content], content: object, path: Path) -> Content:
    return validated(content, kind, path, "Correct it, or export it again.")
