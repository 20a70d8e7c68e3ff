"""Against the protocol's reference library: the example programs of Debian's `openigtlink-examples`."""

import re
import shutil
import socket
import subprocess
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from haustra.navigation.navigator import Fix
from haustra.navigation.slicer import SlicerLink
from haustra.scope.igtl_client import TrackerLink
from haustra.scope.igtl_server import IgtlServer, pose_messages
from haustra.scope.recording import Poses
from haustra.simulation.synthetic import synthetic_colon

EXAMPLES, HEADERS = Path("/usr/share/doc/openigtlink-examples/examples"), Path("/usr/include/openigtlink")
pytestmark = pytest.mark.skipif(
    not (EXAMPLES.exists() and HEADERS.exists() and shutil.which("g++")),
    reason="needs openigtlink-examples, libopenigtlink-dev and g++",
)


def built(source, folder):
    command = ["g++", "-w", f"-I{HEADERS}", EXAMPLES / source, "-lOpenIGTLink", "-o", folder / "peer"]
    subprocess.run(command, check=True)
    return folder / "peer"


def frames_from(program, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([program, str(port), *arguments], stdout=subprocess.DEVNULL) as server:
        try:
            link = TrackerLink(f"igtl://127.0.0.1:{port}")
            return link, list(islice((poses for poses in link.frames(30) if poses.working.any()), 30))
        finally:
            server.kill()


def test_a_server_of_transforms_with_no_time_stamps_is_read_whole(tmp_path):
    _, frames = frames_from(built("Tracker/TrackerServer.cxx", tmp_path), "200")
    angle = 0.2 * np.arange(30)  # It goes round an ellipse.
    expected_mm = 50 * np.column_stack([np.cos(angle), np.sin(angle), np.cos(angle)])
    assert np.array([poses.position_mm[0] for poses in frames]) == pytest.approx(expected_mm, abs=0.01)
    assert (np.diff([poses.time_s for poses in frames]) > 0).all()


def test_a_server_of_tracking_data_is_asked_for_it(tmp_path):
    link, frames = frames_from(built("TrackingData/TrackingDataServer.cxx", tmp_path))
    assert link.sensors == ("Channel 0", "Channel 1", "Channel 2")
    angle = np.outer(np.arange(30), [0.1, 0.2, 0.3])
    assert np.array([poses.position_mm[:, 1] for poses in frames]) == pytest.approx(
        50 * np.sin(angle), abs=0.01
    )


def test_a_receiver_that_checks_checksums_gets_a_replay_and_what_slicer_gets(tmp_path):
    program, colon = built("Receiver/ReceiveClient.cxx", tmp_path), synthetic_colon(0)
    points_mm = np.array([[11.0, 12, 13], [21, 22, 23]])
    fix = Fix(0.0, 0.0, 0.0, 9.0, "rectum", "tracking", "", np.empty(0), points_mm, points_mm)
    with IgtlServer(0) as server:
        command = [program, "127.0.0.1", str(server.port)]
        receiver = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        server.wait_for_client()
        server.send(pose_messages(Poses(0.0, points_mm[:1], np.array([[0, 0.6, 0.8]])), 7.5))
        SlicerLink(server, colon)(fix)
    printed = receiver.communicate(timeout=30)[0]
    assert "Time stamp: 7.500000000" in printed
    assert re.search(r", 0, 11\n.*, 0.6, 12\n.*, 0.8, 13\n", printed)
    assert "tracking: 0 mm (0 to 9), rectum" in printed
    assert "( -21.000000, -22.000000, 23.000000 )" in printed
