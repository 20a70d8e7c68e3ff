import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    if not os.environ.get("HAUSTRA_TEST_DATA"):
        pytest.skip("HAUSTRA_TEST_DATA is not set")
    return Path(os.environ["HAUSTRA_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def cli():
    """Runs the real command, and checks its exit status and that it shows no traceback."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "haustra", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert "Traceback" not in done.stderr and "a bug of its own" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("Chromium is not on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[*quiet, "--enable-unsafe-swiftshader"]
        )


@pytest.fixture(scope="session")
def analysed_case(tmp_path_factory):
    from consoles import analyse_case

    return analyse_case(tmp_path_factory.mktemp("case"))


@pytest.fixture
def case(analysed_case, tmp_path):
    """A result with the three findings of `consoles.SCRIPT`. Its input is `case.mp4` in `tmp_path`."""
    shutil.copytree(analysed_case, tmp_path, dirs_exist_ok=True)
    return tmp_path / "out/case"


@pytest.fixture
def page(browser):
    """A browser tab. The test fails if a script throws or the page asks for anything from outside."""
    faults = []
    local = ("file:", "data:", "blob:", "http://127.0.0.1")
    tab = browser.new_page(viewport={"width": 1366, "height": 768})
    tab.on("pageerror", faults.append)
    tab.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield tab
    tab.close()
    assert not faults
