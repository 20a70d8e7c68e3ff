import os
import subprocess
import sys

from footage import polyp_view
from PIL import Image

BROKEN = """
import haustra.cli.main, haustra.runtime.session
haustra.runtime.session.session_options = None
haustra.cli.main.main()
"""


def run_broken(folder, **variables):
    command = [sys.executable, "-c", BROKEN, "detect"]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


def test_a_bug_is_told_as_ours_in_a_few_lines_and_its_details_can_be_had(tmp_path):
    done = run_broken(tmp_path)
    assert done.returncode == 1
    first, what, how = done.stderr.splitlines()
    assert "a bug of its own" in first and "HAUSTRA_DEBUG=1" in how
    assert "TypeError" in what and "runtime/session.py, line" in what
    assert "Traceback" in run_broken(tmp_path, HAUSTRA_DEBUG="1").stderr


def test_a_name_outside_the_consoles_code_page_is_escaped(tmp_path, cli):
    Image.fromarray(polyp_view()).save(tmp_path / "息肉.png")
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = cli("detect", "息肉.png", cwd=tmp_path, env=windows, encoding="cp1252")
    assert r"\u606f\u8089" in done.stdout
