"""The poses in a stream of OpenIGTLink messages: TRANSFORM, POSITION and TDATA."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pyigtl import MessageBase

from haustra.geometry.transforms import rigid, rigid_from_quaternion
from haustra.scope.tools import MISSING
from haustra.storage import limits

NAME_BYTES = 20
HEADER = struct.Struct(f">H12s{NAME_BYTES}sQQQ")  # Version, type, name, time stamp, body size and checksum.
TDATA_TOOL = struct.Struct(f">{NAME_BYTES}s2x12f")
TDATA_INTERVAL_MS = 25


class ToolPose(NamedTuple):
    name: str
    stamp_s: float
    matrix: np.ndarray


class _RawMessage(MessageBase):
    """pyigtl frames the content of any type of message, in either header version, with its metadata."""

    def __init__(self, kind: str = "", content: bytes = b"") -> None:
        super().__init__(device_name="Haustra")
        self._message_type, self.content = kind, content

    def _pack_content(self) -> bytes:
        return self.content

    def _unpack_content(self, content: bytes) -> None:
        self.content = content


def tracking_request() -> bytes:
    """A server sends TDATA only once it is asked to."""
    return _RawMessage("STT_TDATA", struct.pack(">i32x", TDATA_INTERVAL_MS)).pack()


class PoseDecoder:
    """For one connection. A server may send each pose as several types, so the first type to come counts."""

    def __init__(self, where: str) -> None:
        self._where, self._buffer = where, bytearray()
        self.kind = ""

    def feed(self, received: bytes) -> Iterator[ToolPose]:
        """The poses of each message that is now whole. Raises `ConnectionError` if it is not OpenIGTLink."""
        buffer = self._buffer
        buffer += received
        while len(buffer) >= HEADER.size:
            version, kind, name, stamp, size, _ = HEADER.unpack_from(buffer)
            try:
                if version not in (1, 2):
                    raise ValueError
                limits.MESSAGE_BYTES.check(size, self._where)
                if len(buffer) < HEADER.size + size:
                    return
                body = bytes(buffer[HEADER.size : HEADER.size + size])
                poses = self._poses(version, _text(kind), _text(name), stamp / 2**32, body)
            except (ValueError, TypeError, struct.error):
                raise ConnectionError("what it sends is not OpenIGTLink; check the port") from None
            del buffer[: HEADER.size + size]
            yield from poses

    def _poses(self, version: int, kind: str, name: str, stamp_s: float, body: bytes) -> list[ToolPose]:
        if kind not in ("TRANSFORM", "POSITION", "TDATA") or self.kind not in ("", kind) or not body:
            return []
        self.kind, message = kind, _RawMessage()
        fields = {"header_version": version, "message_type": kind, "device_name": name, "timestamp": stamp_s}
        message.unpack(fields, body)
        if kind == "TDATA":
            tools = {
                _text(tool): _matrix(values) for tool, *values in TDATA_TOOL.iter_unpack(message.content)
            }
        elif kind == "TRANSFORM":
            tools = {name: _matrix(list(struct.unpack(">12f", message.content)))}
        elif len(message.content) == 12:  # A position alone has no direction.
            tools = {name: MISSING}
        else:
            values = np.array([struct.unpack(">7f", message.content)])
            tools = {name: rigid_from_quaternion(values[:, [6, 3, 4, 5]], values[:, :3])[0]}
        works = message.metadata.get("TransformStatus", "OK") == "OK"
        return [  # PLUS sends the identity for a tool that it cannot see.
            ToolPose(tool, stamp_s, matrix if works and (matrix != np.eye(4)).any() else MISSING)
            for tool, matrix in tools.items()
        ]


def cut_name(name: str) -> str:
    return _text(name.encode()[:NAME_BYTES])


def _text(field: bytes) -> str:
    """The cut may fall inside a character, and anything may follow the first zero."""
    return field.partition(b"\0")[0].decode(errors="ignore").strip()


def _matrix(values: list[float]) -> np.ndarray:
    return rigid(np.reshape(values[:9], (3, 3)).T, np.array(values[9:]))
