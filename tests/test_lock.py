"""The lock file keeps up with pyproject.toml. If this fails, run tools/renew_lock.sh."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PINS = [Requirement(line) for line in (ROOT / "requirements.lock").read_text().splitlines() if line[0] != "#"]


def test_every_dependency_is_pinned_to_a_version_that_the_project_allows():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    for needed in (Requirement(line) for group in groups for line in group if not line.startswith("haustra")):
        versions = [
            each.version
            for pin in PINS
            if pin.name == canonicalize_name(needed.name)
            for each in pin.specifier
        ]
        assert versions and all(version in needed.specifier for version in versions), needed


def test_it_holds_only_what_pip_takes_as_constraints():
    assert not [pin for pin in PINS if pin.url or pin.extras]
