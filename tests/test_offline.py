"""Nothing leaves the machine. Linux's strace sees what compiled libraries do as well as Python."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from footage import polyp_view, write_stills, write_video

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not on the PATH")

EVERY_COMMAND = """
import importlib.util, numpy as np, haustra
from haustra.simulation.sensors import Tracker
from haustra.workflows.demo import PLAN, Scene

haustra.detect(["a.mp4", "stills"], "found")
haustra.evaluate("stills/labels.json", out="scored")
haustra.check(haustra.TrainingData("stills/labels.json"), "checked")
recorded = haustra.live("records", video="a.mp4", on_ready=print)
haustra.report(recorded.folder)
haustra.simulate(PLAN, "simulated", tracker=Tracker(rate_hz=0.5))
haustra.navigate(PLAN, "simulated", "navigated")
if importlib.util.find_spec("torch"):
    haustra.train(haustra.TrainingData("stills/labels.json"), "trained", steps=1)
for module in ("SimpleITK", "distributed", *haustra.__all__):
    if module in haustra.__all__:
        getattr(haustra, module)
    elif importlib.util.find_spec(module):
        importlib.import_module(module)
"""


def addresses(folder, program):
    """Each internet address that the program, or a child of it, binds, connects or sends to."""
    home = {"HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "home/.cache")}
    # The libraries' own switches are taken away: some stay silent when they think that they are in CI.
    environment = {name: value for name, value in os.environ.items() if name in ("PATH", "OMP_NUM_THREADS")}
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=bind,connect,sendto,sendmsg,sendmmsg",
        "-o",
        "calls",
    ]
    done = subprocess.run(
        [*trace, sys.executable, "-c", program],
        cwd=folder,
        env=environment | home,
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr.decode()
    return set(
        re.findall(r'(\w+)\(\d+, .*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', (folder / "calls").read_text())
    )


def test_the_trace_sees_a_connection(tmp_path):
    program = (
        "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    )
    assert ("connect", "127.0.0.1") in addresses(tmp_path, program)


def test_no_command_opens_a_connection_or_listens_beyond_loopback(tmp_path):
    write_video(tmp_path / "a.mp4", [polyp_view(step) for step in range(10)])
    write_stills(tmp_path / "stills", 14)
    assert addresses(tmp_path, EVERY_COMMAND) - {("bind", "::1")} == {("bind", "127.0.0.1")}
    assert not [path for path in (tmp_path / "home").rglob("*") if "onnxruntime" in str(path).lower()]
