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
from haustra.storage import limits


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
    assert [poses.position_mm[1, 0] for poses in frames] == list(range(2, 2002))


def test_a_flood_of_poses_is_refused_and_a_backlog_is_not(monkeypatch):
    monkeypatch.setattr(limits, "POSE_RATE", limits.Limit(100, "poses a second"))

    def frames(rate_hz):
        with serving(b"".join(transform("1", 5 + step / rate_hz, step) for step in range(300))) as address:
            return list(islice(TrackerLink(address).frames(20), 299))

    assert len(frames(90)) == 299
    with pytest.raises(HaustraError, match="101 poses a second is over the limit"):
        frames(200)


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


@pytest.mark.parametrize("late", [1, 2, 3])
def test_a_sensor_that_first_appears_a_minute_in_takes_its_place(late):
    content = b"".join(
        transform(f"Sensor{one}ToTracker", 100 + step, 100 * one + step)
        for step in range(62)
        for one in (1, 2, 3)
        if one != late or step >= 60
    )
    with serving(content) as address:
        link = TrackerLink(address)
        run = link.recording(list(islice(link.frames(20), 62)))
    expected_mm = np.add.outer(np.arange(62.0), [100, 200, 300])
    expected_mm[:60, late - 1] = np.nan
    np.testing.assert_equal(run.position_mm[..., 0], expected_mm)
    assert run.time_s.tolist() == list(range(62))


def test_a_name_cut_before_its_frame_is_not_guessed_at_beside_a_reference():
    name = "ColonoscopeSensorNo1ToReference"
    content = b"".join(
        transform(name, step, step) + transform("ReferenceToTracker", step, 70) for step in range(1, 13)
    )
    with serving(content, content) as address:
        with pytest.raises(HaustraError, match="whole names"):
            next(TrackerLink(address).frames(20))
        assert (next(TrackerLink(address, [name]).frames(20)).tracker_from_reference == np.eye(4)).all()


def test_a_name_that_is_cut_inside_a_character_is_matched():
    with serving(transform("KoloskopspitzeXXXXXü", 1, 5)) as address:
        assert next(TrackerLink(address, ["KoloskopspitzeXXXXXü"]).frames(20)).position_mm[0, 0] == 5


def test_position_messages_are_poses_too():
    body = struct.pack(
        ">7f", 1, 2, 3, 0, 0.5**0.5, 0, 0.5**0.5
    )  # A quarter turn about y; the scalar is last.
    with serving(struct.pack(">H12s20sQQQ", 1, b"POSITION", b"Tip", 0, 28, 0) + body) as address:
        poses = next(TrackerLink(address, ["Tip"]).frames(20))
    assert [*poses.position_mm[0], *poses.direction[0]] == pytest.approx([1, 2, 3, 1, 0, 0])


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
