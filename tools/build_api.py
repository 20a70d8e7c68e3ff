"""Write docs/api.md from the docstrings of the public names: python tools/build_api.py"""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import haustra

PAGE = Path(__file__).parents[1] / "docs/api.md"
SECTION = re.compile(r"^(Args|Attributes|Returns|Yields|Raises):\n((?:(?: {4}.*)?\n)+)", re.MULTILINE)
INTRODUCTION = """# API reference

Every name here is in `haustra`. [Python](python.md) shows how they fit together.
`tools/build_api.py` writes this page from the docstrings.
"""


def definition(value: object) -> ast.ClassDef | ast.FunctionDef:
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def members(node: ast.ClassDef) -> list[ast.FunctionDef]:
    """The methods and properties that have a docstring and a public name."""
    functions = (each for each in node.body if isinstance(each, ast.FunctionDef) and ast.get_docstring(each))
    return [each for each in functions if each.name == "__call__" or not each.name.startswith("_")]


def signatures(value: object) -> list[str]:
    """Its own first, then those of its public members."""
    node = definition(value)
    if isinstance(node, ast.FunctionDef):
        return [signature(node, node.name)]
    made = next((each for each in node.body if getattr(each, "name", "") == "__init__"), None)
    fields = [each for each in node.body if isinstance(each, ast.AnnAssign) and each.target.id[0] != "_"]
    if made:
        own = signature(made, node.name).removesuffix(" -> None")
    else:
        bases = [base.__name__ for base in value.__bases__ if dataclasses.is_dataclass(base)]
        inherited = [f"...as {base}" if base in haustra.__all__ else "time_s: float = 0.0" for base in bases]
        own = f"{node.name}({', '.join([*map(ast.unparse, fields), *inherited])})"
    return [own, *(signature(each, each.name) for each in members(node))]


def signature(node: ast.FunctionDef, name: str) -> str:
    result = ast.unparse(node.returns) if node.returns else "None"
    if any("property" in ast.unparse(each) for each in node.decorator_list):
        return f"{name}: {result}"
    return f"{name}({re.sub(r'^(self|cls)(, )?', '', ast.unparse(node.args))}) -> {result}"


def prose(docstring: str) -> str:
    def section(found: re.Match[str]) -> str:
        items = [" ".join(item.split()) for item in re.split(r"\n(?= {4}\S)", found[2].strip("\n"))]
        if found[1] in ("Returns", "Yields"):
            return f"**{found[1]}:** {' '.join(items)}\n\n"
        return (
            f"**{found[1]}**\n\n"
            + "".join(re.sub(r"^(\w+):", r"- `\1`:", item) + "\n" for item in items)
            + "\n"
        )

    return SECTION.sub(section, docstring + "\n").strip()


def entry(name: str) -> Iterator[str]:
    value = getattr(haustra, name)
    yield f"## {name}"
    if kinds := get_args(value):
        yield "One of: " + ", ".join(f"[{kind.__name__}](#{kind.__name__.lower()})" for kind in kinds) + "."
        return
    node, (own, *others) = definition(value), signatures(value)
    yield f"```python\n{textwrap.fill(own, 110, subsequent_indent='    ')}\n```"
    yield prose(ast.get_docstring(node) or "")
    if isinstance(node, ast.ClassDef):
        for field, note in zip(node.body, node.body[1:], strict=False):
            if isinstance(field, ast.AnnAssign) and isinstance(note, ast.Expr):
                yield f"- `{field.target.id}`: {' '.join(note.value.value.split())}"
        for member, line in zip(members(node), others, strict=True):
            yield f"### {name}.{member.name}".replace("__", r"\_\_") + f"\n\n`{line}`"
            yield prose(ast.get_docstring(member))


def page() -> str:
    names = sorted(haustra.__all__, key=lambda name: (name[0].isupper(), name))
    contents = " · ".join(
        f"[{name}](#{name.lower()}{'-1' * (name[0].isupper() and name.lower() in names)})" for name in names
    )
    return (
        "\n\n".join(
            [INTRODUCTION.strip(), contents, *(part for name in names for part in entry(name) if part)]
        )
        + "\n"
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
