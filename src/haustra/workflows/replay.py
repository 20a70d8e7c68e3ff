"""Serve a recording as a tracker would."""

from collections.abc import Sequence

from haustra.progress import log
from haustra.scope.igtl_server import TRACKER_PORT, IgtlServer, paced, pose_messages
from haustra.scope.reading import read_recording
from haustra.storage.files import StrPath

PATIENCE_S = 30.0  # A replay waits for a slow client, so that it misses nothing.


def replay(
    recording: StrPath, port: int = TRACKER_PORT, speed: float = 1.0, sensors: Sequence[str] = ()
) -> int:
    """Wait for a client on this computer, and serve it a recording over OpenIGTLink as PLUS would.

    Args:
        recording: Of any format that `read_recording` opens.
        port: With 0, a free one is taken and logged.
        speed: Times the recording's own pace.
        sensors: The ids of those to send, tip first.

    Returns:
        The number of frames sent.

    Raises:
        HaustraError: The recording cannot be read, or the port is in use.
    """
    recorded = read_recording(recording, sensors)
    with IgtlServer(port, PATIENCE_S) as server:
        log.info("Waiting for a client at igtl://127.0.0.1:%d", server.port)
        server.wait_for_client()
        for poses in paced(recorded, speed):
            server.send(pose_messages(poses, poses.time_s - recorded.time_s[0]))
    return len(recorded)
