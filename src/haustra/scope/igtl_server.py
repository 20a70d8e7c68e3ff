"""An OpenIGTLink server for this computer alone, and poses as the messages that PLUS sends."""

import select
import socket
import time
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
from pyigtl import MessageBase, TransformMessage

from haustra.errors import HaustraError
from haustra.geometry.transforms import pose_matrix
from haustra.scope.recording import Poses

TRACKER_PORT = 18944


class IgtlServer:
    """Sends to every client that is connected. One that takes nothing for `patience_s` is dropped."""

    def __init__(self, port: int, patience_s: float = 0.1) -> None:
        try:
            self._listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise HaustraError(f"Port {port} cannot be opened ({error.strerror}). Choose another.") from None
        self.port: int = self._listener.getsockname()[1]
        self._patience_s = patience_s
        self._clients: list[socket.socket] = []

    def wait_for_client(self) -> None:
        client = self._listener.accept()[0]
        client.settimeout(self._patience_s)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._clients.append(client)

    def send(self, messages: Iterable[MessageBase]) -> None:
        while select.select([self._listener], [], [], 0)[0]:
            self.wait_for_client()
        packed = b"".join(message.pack() for message in messages) if self._clients else b""
        for client in list(self._clients):
            try:
                # Closing a socket with unread requests would reset it, and the client would lose the end.
                if select.select([client], [], [], 0)[0]:
                    client.recv(1 << 16)
                client.sendall(packed)
            except OSError:
                self._clients.remove(client)
                client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for connection in (self._listener, *self._clients):
            connection.close()


def pose_messages(poses: Poses, timestamp_s: float) -> Iterator[MessageBase]:
    """`Sensor1ToTracker` is the tip. A missing sensor is the identity, as in PLUS."""
    reference = poses.tracker_from_reference
    on_patient = reference is not None and (reference == np.eye(4)).all()
    matrices = {
        f"Sensor{number + 1}To{'Reference' if on_patient else 'Tracker'}": pose_matrix(
            poses.position_mm[number], poses.direction[number]
        )
        if works
        else None
        for number, works in enumerate(poses.working)
    }
    if reference is not None and not on_patient:
        matrices["ReferenceToTracker"] = reference if np.isfinite(reference).all() else None
    for name, matrix in matrices.items():
        yield TransformMessage(matrix, timestamp_s, name)


def paced(frames: Iterable[Poses], speed: float = 1.0) -> Iterator[Poses]:
    """The frames at `speed` times their own pace."""
    zero_s = None
    for poses in frames:
        zero_s = zero_s or time.monotonic() - poses.time_s / speed
        time.sleep(max(zero_s + poses.time_s / speed - time.monotonic(), 0))
        yield poses
