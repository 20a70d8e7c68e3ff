"""Poses from an OpenIGTLink server, such as PLUS in front of an NDI Aurora.

pyigtl decodes the messages. Its client keeps only the newest of each name, so the socket is read here:
what is not read yet waits in order, and no frame is lost.
"""

import socket
import struct
import time
from collections.abc import Iterator, Sequence
from itertools import chain
from urllib.parse import urlsplit

import numpy as np
from pyigtl import MessageBase, TransformMessage

from haustra.errors import HaustraError
from haustra.progress import log
from haustra.scope.faults import FaultFilter
from haustra.scope.igtl_server import TRACKER_PORT
from haustra.scope.recording import Poses, Recording
from haustra.storage import limits
from haustra.storage.files import number_order

HEADER_BYTES = MessageBase.IGTL_HEADER_SIZE
NAME_BYTES = 20
QUIET_S = 0.25  # After this long with no pose, a frame with every sensor missing is given.
DEAD_S = 5.0  # After this long, the connection is made anew: a pulled cable closes nothing.
SAME_FRAME_S = 0.002  # PLUS gives one frame's tools one stamp; other servers stamp each as it is sent.
DISCOVERY_FRAMES = 10
MISSING = np.full((4, 4), np.nan)

Tools = dict[str, np.ndarray]
"""One frame's (4, 4) poses by name."""


def is_link(source: str) -> bool:
    return source.startswith("igtl://")


class TrackerLink:
    """`sensors` are the transforms' names, tip first. Left out, they are all that the first frames hold,
    in number order. A name such as `ReferenceToTracker` is the sensor on the patient.
    """

    def __init__(self, address: str, sensors: Sequence[str] = ()) -> None:
        try:
            parts = urlsplit(address)
            self._address = parts.hostname or "127.0.0.1", parts.port or TRACKER_PORT
        except ValueError:
            raise HaustraError(f"{address}: write the tracker's address as igtl://HOST:PORT.") from None
        if len({_cut(name) for name in sensors}) < len(sensors):
            raise HaustraError(
                f"OpenIGTLink cuts names to {NAME_BYTES} characters, and two of "
                f"{', '.join(sensors)} are then "
                "the same. Give the tools shorter names in the server."
            )
        self._where, self.sensors = address, tuple(sensors)
        self._until_s = np.inf

    def frames(self, seconds: float | None = None) -> Iterator[Poses]:
        """Every frame, timed from the first; through silence and reconnection, until `seconds` or `stop`."""
        self._until_s = time.monotonic() + (np.inf if seconds is None else seconds)
        timed, chosen = self._timed(), bool(self.sensors)
        first = [] if chosen else self._discover(timed)
        names, faults = [_cut(name) for name in self.sensors], FaultFilter(len(self.sensors))
        for time_s, tools in chain(first, timed):
            reference = next((tools.pop(name) for name in list(tools) if _is_reference(name)), None)
            if tools and not chosen and min(tools.keys() | names[:1], key=number_order) != names[0]:
                raise HaustraError(
                    f"{self._where}: a sensor has come up ahead of {names[0]}. Name them all with --sensor."
                )
            matrices = np.array([tools.get(name, MISSING) for name in names])
            yield faults(Poses(time_s, matrices[:, :3, 3], matrices[:, :3, 2], reference))

    def stop(self) -> None:
        """End `frames` within `QUIET_S`. Any thread may call this."""
        self._until_s = -np.inf

    def recording(self, frames: Sequence[Poses]) -> Recording:
        references = np.array(
            [MISSING if (one := poses.tracker_from_reference) is None else one for poses in frames]
        )
        return Recording(
            "live",
            tuple(str(number + 1) for number in range(len(self.sensors))),
            np.array([poses.time_s for poses in frames]),
            np.array([poses.position_mm for poses in frames]),
            np.array([poses.direction for poses in frames]),
            tracker_from_reference=references if np.isfinite(references).any() else None,
        )

    def _discover(self, timed: Iterator[tuple[float, Tools]]) -> list[tuple[float, Tools]]:
        first, names = [], set[str]()
        for time_s, tools in timed:
            names.update(name for name in tools if not _is_reference(name))
            if names:
                first.append((time_s, tools))
            if len(first) == DISCOVERY_FRAMES:
                break
        self.sensors = tuple(sorted(names, key=number_order))
        log.info("Sensors, tip first: %s", ", ".join(self.sensors) or "none")
        return first

    def _timed(self) -> Iterator[tuple[float, Tools]]:
        """Time follows the server's stamps. Where they stop or go back, it follows this computer's clock."""
        time_s, zero_s, last_s = None, 0.0, 0.0
        for stamp_s, tools in self._stamped():
            now_s = time.monotonic()
            if time_s is None and not tools:
                continue
            if time_s is not None and tools and time_s < stamp_s - zero_s < time_s + DEAD_S:
                time_s = round(stamp_s - zero_s, 6)
            else:
                time_s = 0.0 if time_s is None else round(time_s + max(now_s - last_s, 1e-4), 6)
                zero_s = stamp_s - time_s if tools else zero_s
            last_s = now_s
            yield time_s, tools

    def _stamped(self) -> Iterator[tuple[float, Tools]]:
        """A frame is whole when it has every tool seen so far, or when a name or a later stamp comes."""
        tools: Tools = {}
        stamp_s, expected = 0.0, set[str]()
        for message in self._messages():
            if (
                message is None
                or message.device_name in tools
                or (tools and message.timestamp > stamp_s + SAME_FRAME_S)
            ):
                expected.update(tools)
                yield stamp_s, tools
                tools = {}
            if message is not None:
                stamp_s = stamp_s if tools else message.timestamp
                invalid = (
                    message.metadata.get("TransformStatus", "OK") != "OK"
                    or (message.matrix == np.eye(4)).all()
                )
                tools[message.device_name] = MISSING if invalid else message.matrix
                limits.SENSORS.check(len(expected) + 1, self._where)
                if tools.keys() == expected:
                    yield stamp_s, tools
                    tools = {}

    def _messages(self) -> Iterator[TransformMessage | None]:
        """None stands for `QUIET_S` without a pose."""
        complained = False
        while time.monotonic() < self._until_s:
            try:
                with socket.create_connection(self._address, QUIET_S) as connection:
                    log.info("Connected to %s", self._where)
                    complained = False
                    yield from self._read(connection)
            except OSError as error:
                if not complained:
                    log.warning("%s: %s. Trying again.", self._where, error.strerror or error)
                complained = True
            time.sleep(QUIET_S)
            yield None

    def _read(self, connection: socket.socket) -> Iterator[TransformMessage | None]:
        buffer = bytearray()
        heard_s = posed_s = time.monotonic()
        while time.monotonic() < self._until_s:
            try:
                if not (chunk := connection.recv(1 << 16)):
                    raise ConnectionError("the server closed the connection")
                buffer += chunk
                heard_s = time.monotonic()
            except TimeoutError:
                if time.monotonic() - heard_s > DEAD_S:
                    raise
            for message in self._decode(buffer):
                yield message
                posed_s = time.monotonic()
            if time.monotonic() - posed_s >= QUIET_S:
                yield None
                posed_s = time.monotonic()

    def _decode(self, buffer: bytearray) -> Iterator[TransformMessage]:
        """Take each whole message from the front of `buffer`, and skip all but transforms."""
        while len(buffer) >= HEADER_BYTES:
            try:
                header = MessageBase.parse_header(buffer[:HEADER_BYTES])
                if header["header_version"] not in (1, 2):
                    raise ValueError
                limits.MESSAGE_BYTES.check(header["body_size"], self._where)
                end = HEADER_BYTES + header["body_size"]
                if len(buffer) < end:
                    return
                message = TransformMessage() if header["message_type"] == "TRANSFORM" else None
                if message:
                    message.unpack(header, bytes(buffer[HEADER_BYTES:end]))
            except (ValueError, TypeError, struct.error):
                raise ConnectionError("what it sends is not OpenIGTLink; check the port") from None
            del buffer[:end]
            if message:
                yield message


def _cut(name: str) -> str:
    return name.encode()[:NAME_BYTES].decode(errors="ignore")


def _is_reference(name: str) -> bool:
    """`ReferenceToTracker` is one, and `TipToReference` is not."""
    return "reference" in name.partition("To")[0].casefold()
