"""Valid files and messages with random damage give a result or a clear error, and nothing else."""

import json
import random
import struct
from contextlib import suppress

import pytest

from haustra.errors import HaustraError
from haustra.geometry.points import read_points
from haustra.navigation.placement import register_landmarks
from haustra.scope.formats.plain import write_recording
from haustra.scope.igtl_messages import PoseDecoder
from haustra.scope.reading import read_recording

pytestmark = pytest.mark.filterwarnings("error")

TOKENS = [
    *(b"", b"\0", b"\n", b"\r", b",", b";", b" ", b'"', b"-", b"0", b"\xff", "²".encode(), "٣".encode()),
    *(b"nan", b"inf", b"1e308", b"1e-320", b"-3.697314E28", b"9" * 400, b"x" * 140_000, b"To", b"Reference"),
]
POSE = "1 0 0 {} 0 0 -1 6 0 1 0 7 0 0 0 1"
NDI_TOOL = "Frame,Face,State,Q0,Qx,Qy,Qz,Tx,Ty,Tz,Error"
SAMPLES = {
    "plain.csv": "time_s,kind,id,x_mm,y_mm,z_mm,dx,dy,dz,q0,qx,qy,qz,version\n0,anus,a,0,1,0,0,0,1,,,,,1\n"
    "0,sensor,1,1,2,3,0,0,1,,,,,1\n0,sensor,2,1,2,90,0,0,1,,,,,1\n0,marker,1,8,7,1,,,,,,,,1\n"
    "0,reference,r,1,2,3,,,,1,0,0,0,1\n1,sensor,1,1,2,4,0,0,1,,,,,1\n1,reference,r,1,2,3,0,1,0,,,,,1\n",
    "ndi.csv": f"Tools,Port 1,{NDI_TOOL},Port 2,{NDI_TOOL}\n"
    + "".join(f"2,Port 1,{n},1,OK,1,0,0,0,{n},2,3,0.1,Port 2,{n},1,OK,1,0,0,0,4,5,6,0.1\n" for n in (8, 16)),
    "plus.mha": "".join(
        f"Seq_Frame000{n}_Timestamp = {n}\nSeq_Frame000{n}_S1ToTrackerTransform = {POSE.format(n)}\n"
        f"Seq_Frame000{n}_ReferenceToTrackerTransform = {POSE.format(9)}\n"
        for n in (0, 1)
    ),
    "phantom.dat": "ctmarker\n1 2 3\n1 2 4\nsensorposanddir\n1 2 3 0 0 1 1 2 99 0 0 1\n1 2 4 0 0 1\n",
    "points.fcsv": "# CoordinateSystem = LPS\n1,1.5,-2,3,0,0,0,1,1,1,0,polyp,,,2,0\n",
    "points.json": json.dumps({"markups": [{"controlPoints": [{"label": "a", "position": [1, 2, 3]}]}]}),
    "points.csv": "label,r,a,s,defined\npolyp,-1.5,2,3,1\n",
    "pairs.csv": "x,y,z,ct_x,ct_y,ct_z\n0,0,0,1,0,0\n90,0,0,91,0,0\n0,90,0,1,90,0\n",
}
ROUNDS = 150


def damaged(content, seed):
    draw = random.Random(seed)
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(len(content) + 1)
        content = content[:at] + draw.choice(TOKENS) + content[at + draw.choice([0, 1, 1, 1, 3, 20, 999]) :]
    return content


def read(path):
    if path.stem == "points":
        read_points(path)
    elif path.stem == "pairs":
        register_landmarks(path)
    else:
        write_recording(path.with_name("again"), read_recording(path))


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file(tmp_path, name):
    (tmp_path / name).write_text(SAMPLES[name])
    read(tmp_path / name)
    for seed in range(ROUNDS):
        (tmp_path / name).write_bytes(damaged(SAMPLES[name].encode(), seed))
        with suppress(HaustraError):
            read(tmp_path / name)


def message(kind):
    matrix = struct.pack(">12f", 1, 0, 0, 0, 1, 0, 0, 0, 1, 5, 6, 7)
    content = {"TRANSFORM": matrix, "POSITION": matrix[:28], "TDATA": b"Tip".ljust(22, b"\0") + matrix}[kind]
    body = struct.pack(">HHII", 12, 10, 2, 0) + content + struct.pack(">HHHI", 1, 1, 3, 1) + b"kv"
    return struct.pack(">H12s20sQQQ", 2, kind.encode(), b"Tip", 0, len(body), 0) + body


@pytest.mark.parametrize("kind", ["TRANSFORM", "POSITION", "TDATA"])
def test_a_damaged_message(kind):
    assert [pose.name for pose in PoseDecoder("link").feed(message(kind))] == ["Tip"]
    for seed in range(ROUNDS):
        with suppress(HaustraError, ConnectionError):
            list(PoseDecoder("link").feed(damaged(message(kind) * 2, seed)))
