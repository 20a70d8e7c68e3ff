"""The manual says what is so: its examples run, its links lead somewhere, and its reference is current."""

import ast
import re
import runpy
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import get_args

import pytest
from footage import clear_view, polyp_view, write_video
from PIL import Image

import haustra

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
API = runpy.run_path(ROOT / "tools/build_api.py")
CLASSES = Counter(
    node.name
    for path in ROOT.glob("src/**/*.py")
    for node in ast.parse(path.read_text(encoding="utf-8")).body
    if isinstance(node, ast.ClassDef) and node.name[0] != "_"
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("name", ["python", "architecture", "audit", "evaluation", "labels", "shape"])
def test_the_python_examples_run(name, tmp_path):
    write_video(tmp_path / "case.mp4", [clear_view()] * 3 + [polyp_view(step) for step in range(6)])
    Image.fromarray(polyp_view()).save(tmp_path / "still.jpg")
    program = "\n".join(blocks(ROOT / f"docs/{name}.md", "python"))
    assert program
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_command_has_the_options_that_a_page_gives_it(page):
    from typer.main import get_command

    from haustra.cli.main import build_app

    for line in re.findall(r"^haustra (.*)", "".join(blocks(page, "sh")).replace("\\\n", ""), re.MULTILINE):
        command, words = get_command(build_app()), shlex.split(line, comments=True)
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        options = {name for each in command.params for name in (*each.opts, *each.secondary_opts)} | {
            "--help"
        }
        assert {word for word in words if word.startswith("--")} <= options, line
        assert not hasattr(command, "commands") or words == ["--help"], line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            known = {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
            assert anchor.removesuffix("-1") in known or anchor in known, f"{file}#{anchor}"


def test_the_reference_is_that_of_the_present_docstrings():
    assert API["PAGE"].read_text(encoding="utf-8") == API["page"](), "Run tools/build_api.py"


def test_every_type_that_a_user_gets_or_must_pass_is_public_and_described():
    values = [value for name in haustra.__all__ if not get_args(value := getattr(haustra, name))]
    named = {
        word for value in values for line in API["signatures"](value) for word in re.findall(r"\w+", line)
    }
    assert sorted((named & CLASSES.keys()) - set(haustra.__all__)) == []
    assert [value for value in values if not ast.get_docstring(API["definition"](value))] == []


def test_a_class_name_stands_for_one_thing():
    assert [name for name, count in CLASSES.items() if count > 1] == []
