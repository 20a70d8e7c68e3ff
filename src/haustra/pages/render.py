"""Pages as single files that load nothing from outside. All values are escaped."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from haustra.storage.files import write_text


def asset(name: str) -> Markup:
    """The text of a script or style sheet in `assets/`, to put inside a page."""
    return Markup((files("haustra.pages") / "assets" / name).read_text(encoding="utf-8"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("haustra.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["asset"] = asset
    return environment


def render_page(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


def write_page(path: Path, template: str, **values: object) -> None:
    write_text(path, render_page(template, **values))
