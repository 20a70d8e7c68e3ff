import socket
import struct
import threading
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pytest

from haustra.errors import HaustraError
from haustra.scope.igtl_client import TrackerLink
from haustra.scope.igtl_server import IgtlServer, pose_messages
from haustra.scope.recording import Poses


def transform(name, time_s, x_mm, version=1, status="OK", kind=b"TRANSFORM"):
    """Packed by the protocol's description, without the library."""
    body = struct.pack(">12f", 1, 0, 0, 0, 1, 0, 0, 0, 1, x_mm, 2, 3)
    if version == 2:
        index, pair = struct.pack(">HHHI", 1, 15, 3, len(status)), f"TransformStatus{status}".encode()
        body = struct.pack(">HHII", 12, len(index), len(pair), 0) + body + index + pair
    return struct.pack(">H12s20sQQQ", version, kind, name.encode(), int(time_s * 2**32), len(body), 0) + body


@contextmanager
def serving(*connections):
    """Sends each byte string on a connection of its own, then closes that."""
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            for content in connections:
                with listener.accept()[0] as client:
                    client.sendall(content)

        threading.Thread(target=serve, daemon=True).start()
        yield f"igtl://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize("version", [1, 2])
def test_long_names_are_matched_in_either_header_version_and_other_messages_skipped(version):
    names = ["TipOfTheColonoscopeToTracker", "ShaftOfTheColonoscopeToTracker"]
    content = b"".join(
        transform(names[1], 9 + step, -step, version)
        + transform("Video", 9, 0, kind=b"IMAGE")
        + transform(names[0], 9 + step, step, version)
        for step in (1, 2, 3)
    )
    with serving(content) as address:
        frames = list(islice(TrackerLink(address, names).frames(20), 3))
    assert [poses.time_s for poses in frames] == [0, 1, 2]
    assert frames[2].position_mm.tolist() == [[3, 2, 3], [-3, 2, 3]]
    assert frames[2].direction.tolist() == [[0, 0, 1]] * 2


def test_an_invalid_pose_is_a_missing_sensor():
    content = transform("1", 1, 5, 2, "MISSING") + transform("2", 1, -3.697314e28) + transform("3", 1, 7)
    with serving(content) as address:
        assert next(TrackerLink(address).frames(1)).working.tolist() == [False, False, True]


def test_frames_that_arrive_faster_than_they_are_read_are_all_kept():
    content = b"".join(
        transform(f"S{one}", 5 + step / 400, step + one) for step in range(2000) for one in (10, 2)
    )
    with serving(content) as address:
        frames = list(islice(TrackerLink(address).frames(60), 2000))
    assert [poses.position_mm[0, 0] for poses in frames] == list(range(2, 2002))


def test_a_break_shows_as_missing_sensors_and_time_runs_on_after_reconnection():
    first, second = (
        b"".join(transform("Tip", zero + step / 10, zero + step) for step in range(3)) for zero in (500, 10)
    )
    with serving(first, b"HTTP/1.1 400 Bad Request" * 4, second) as address:
        frames = []
        link = TrackerLink(address, ["Tip"])
        for poses in link.frames(20):
            frames.append(poses)
            if poses.position_mm[0, 0] == 12:
                link.stop()
    x_mm = np.array([poses.position_mm[0, 0] for poses in frames])
    assert x_mm[~np.isnan(x_mm)].tolist() == [500, 501, 502, 10, 11, 12]
    assert np.isnan(x_mm[3])
    assert (np.diff([poses.time_s for poses in frames]) > 0).all()


def test_a_tip_that_comes_up_late_is_not_silently_ignored():
    content = b"".join(transform("S2", step, step) for step in range(1, 13)) + transform("S1", 14, 1)
    with serving(content) as address, pytest.raises(HaustraError, match="--sensor"):
        list(TrackerLink(address).frames(5))


def test_names_that_the_cut_makes_equal_are_refused():
    with pytest.raises(HaustraError, match="20 characters"):
        TrackerLink("igtl://127.0.0.1:1", ["ColonoscopeShaftSensor1", "ColonoscopeShaftSensor2"])


def test_the_server_outlives_a_client_that_never_reads_and_names_a_port_in_use():
    poses = Poses(0.0, np.ones((8, 3)), np.tile([0, 0.6, 0.8], (8, 1)))
    with IgtlServer(0, patience_s=0.01) as server, socket.create_connection(("127.0.0.1", server.port)):
        messages = list(pose_messages(poses, 1.0)) * 100
        for _ in range(100):
            server.send(messages)
        with socket.create_connection(("127.0.0.1", server.port)) as late:
            server.send(messages[:1])
            assert late.recv(106)[2:11] == b"TRANSFORM"
        with pytest.raises(HaustraError, match="Choose another"):
            IgtlServer(server.port)
