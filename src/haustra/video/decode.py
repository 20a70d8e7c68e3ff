"""Video files, through FFmpeg."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer

from haustra.errors import HaustraError
from haustra.storage import limits
from haustra.threads import cores
from haustra.video.picture import DecodedPicture, Frame

# FFmpeg would also open playlists, which can point to the network, and would draw text files as pictures.
CONTAINERS = (
    "mov,avi,matroska,mpegts,mpeg,mpegvideo,h264,hevc,m4v,asf,flv,mxf,dv,ogg,ivf,mjpeg,gif,yuv4mpegpipe,nut"
)
USUAL_RATE_HZ = 25.0  # For a stream that says nothing of time, as in FFmpeg.
CLOCK_RESET_S = 1.0  # A step back longer than this is a new clock, as in recordings joined end to end.
SHRUNK_FROM_PX = 720  # Pictures this high are shrunk so much that a decoder's deblocking leaves no trace.
MOST_THREADS = 8  # Each holds frames, and more gain nothing.
TS_PACKET_BYTES = (188, 192, 204)


class VideoFile:
    """Every frame that decodes. Once they have been read, `damage` says what was lost, if anything."""

    is_video = True

    def __init__(self, path: Path, content: BinaryIO | None = None, rate_hz: float | None = None) -> None:
        """`content` and `rate_hz` are for a stream inside another file, which then sets the clock."""
        self.path, self._content, self._rate_hz = path, content, rate_hz
        self.damage = ""
        with self._open() as container:
            stream = self._stream(container)
            limits.PIXELS.check(stream.cctx.width * stream.cctx.height, path)
            self.rate_hz = rate_hz or float(stream.average_rate or stream.guessed_rate or USUAL_RATE_HZ)
            self.duration_s = (container.duration or 0) / av.time_base
            if container.format.name == "avi":  # FFmpeg shortens its duration to fit a file that was cut.
                self.duration_s = float(stream.frames * (stream.time_base or 0))
            self.frame_count = stream.frames or round(self.duration_s * self.rate_hz)

    def _open(self) -> InputContainer:
        if self._content:
            self._content.seek(0)
        options = {"protocol_whitelist": "file", "format_whitelist": CONTAINERS}
        try:
            source = self._content or str(self.path.absolute())
            return av.open(source, "r", container_options=options)
        except PermissionError:
            raise
        except (av.FFmpegError, OSError):
            raise HaustraError(
                f"{self.path}: this is not a video or a still, or it was cut off before its index."
            ) from None

    def _stream(self, container: InputContainer) -> av.VideoStream:
        for stream in container.streams.video:
            if stream.cctx and not stream.disposition & av.stream.Disposition.attached_pic:
                return stream
        raise HaustraError(f"{self.path}: it holds no video that can be decoded.")

    def frames(self, threads: int | None = None) -> Iterator[Frame]:
        index = -1
        for index, (time_s, picture) in enumerate(self._timed(0.0, threads)):
            yield Frame(index, time_s, picture)
        if index < 0:
            raise HaustraError(f"{self.path}: not one frame of it decodes. It is damaged, or not a video.")

    def frames_from(self, start_s: float) -> Iterator[Frame]:
        """Frames from the key frame before `start_s` on, with indices counted from there."""
        return (Frame(index, *timed) for index, timed in enumerate(self._timed(start_s, 1)))

    def _timed(self, start_s: float, threads: int | None) -> Iterator[tuple[float, DecodedPicture]]:
        with self._open() as container:
            stream = self._stream(container)
            stream.cctx.thread_type, stream.cctx.thread_count = (
                "AUTO",
                threads or min(cores() + 1, MOST_THREADS),
            )
            stream.cctx.options = {"max_pixels": str(limits.PIXELS.most)} | (
                {"skip_loop_filter": "noref"} if stream.cctx.height >= SHRUNK_FROM_PX else {}
            )
            tick_s, origin_s, last_s = float(stream.time_base or 0), None, -1 / self.rate_hz
            if start_s and stream.start_time is not None and not self._rate_hz:
                origin_s = stream.start_time * tick_s
                container.seek(stream.start_time + round(start_s / tick_s), stream=stream)
            for frame in self._decoded(container, stream):
                time_s, stamp = last_s + 1 / self.rate_hz, frame.best_effort_timestamp
                if stamp is not None and not self._rate_hz:
                    if origin_s is None or stamp * tick_s - origin_s < last_s - CLOCK_RESET_S:
                        origin_s = stamp * tick_s - time_s
                    time_s = max(stamp * tick_s - origin_s, last_s + 1e-3)
                last_s = time_s
                aspect = stream.sample_aspect_ratio or stream.cctx.sample_aspect_ratio or 1
                yield round(time_s, 6), DecodedPicture(frame, float(aspect))

    def _decoded(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
        faults, started, end_s = 0, False, 0.0
        try:
            for packet in container.demux():
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream is not stream or not packet.size:
                    continue
                try:
                    frames = stream.decode(packet)
                except av.FFmpegError:
                    faults += started  # A stream that starts between key frames has lost nothing.
                    continue
                faults += packet.is_corrupt or any(frame.is_corrupt for frame in frames)
                started = started or bool(frames)
                yield from frames
        except av.FFmpegError:
            faults += 1
        try:
            yield from stream.decode(None)
        except av.FFmpegError:
            faults += 1
        if container.format.name != "matroska,webm":  # Its duration counts from zero, not from its start.
            end_s -= (container.start_time or 0) / av.time_base
        if end_s < self.duration_s - max(3 / self.rate_hz, 0.1):
            self.damage = f"It was cut short, at {max(end_s, 0):.1f} s of {self.duration_s:.1f} s."
        elif container.format.name == "mpegts" and all(
            (container.size or 0) % size for size in TS_PACKET_BYTES
        ):
            self.damage = "It was cut short."
        elif faults:
            self.damage = f"It is damaged or cut short: {faults} of its packets did not decode whole."
