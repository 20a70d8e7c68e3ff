"""Video files, through FFmpeg."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from io import BufferedReader, RawIOBase
from pathlib import Path

import av
from av.container import InputContainer

from haustra.errors import HaustraError
from haustra.storage import limits
from haustra.threads import cores
from haustra.video.picture import DecodedPicture, Frame, Picture
from haustra.video.striding import EVERY_FRAME, SKIPPED, Skipper

# FFmpeg would also open playlists, which can point to the network, and would draw text files as pictures.
CONTAINERS = (
    "mov,avi,matroska,mpegts,mpeg,mpegvideo,h264,hevc,m4v,asf,flv,mxf,dv,ogg,ivf,gif,yuv4mpegpipe,nut,"
    "mjpeg,jpeg_pipe"
)
USUAL_RATE_HZ = 25.0  # For a stream that says nothing of time, as in FFmpeg.
HIGHEST_RATE_HZ = 500  # Above it, a stated rate is a time base, as in what browsers record.
UNKNOWN_FRAME_COUNT = 2**30  # What FFmpeg leaves in the header of an AVI that it could not finish.
CLOCK_RESET_S = 1.0  # A step back longer than this is a new clock, as in recordings joined end to end.
SHRUNK_FROM_PX = 720  # Pictures this high are shrunk so much that a decoder's deblocking leaves no trace.
MOST_THREADS = 8  # Each holds frames, and more gain nothing.
TS_PACKET_BYTES = (188, 192, 204)


class _Clock:
    """Times that rise from 0, from stamps that may be missing, start anywhere, or start again."""

    def __init__(self, rate_hz: float, origin_s: float | None = None) -> None:
        self._step_s, self._origin_s, self.time_s = 1 / rate_hz, origin_s, -1 / rate_hz

    def tick(self, stamp_s: float | None) -> float:
        next_s = self.time_s + self._step_s
        if stamp_s is not None:
            if self._origin_s is None or stamp_s - self._origin_s < self.time_s - CLOCK_RESET_S:
                self._origin_s = stamp_s - next_s
            next_s = max(stamp_s - self._origin_s, self.time_s + 1e-3)
        self.time_s = next_s
        return round(next_s, 6)


class VideoFile:
    """Every frame that decodes. Once they have been read, `damage` says what was lost, if anything."""

    is_video = True

    def __init__(
        self,
        path: Path,
        open_content: Callable[[], RawIOBase] | None = None,
        rate_hz: float | None = None,
        pixel_aspect: float = 1.0,
    ) -> None:
        """The rest is for a stream inside another file, whose `rate_hz` then sets the clock."""
        self.path, self._open_content, self._pixel_aspect = path, open_content, pixel_aspect
        self.damage = ""
        with self._open() as (container, stream):
            limits.PIXELS.check(stream.cctx.width * stream.cctx.height, path)
            name = container.format.name
            is_bare = bool(container.format.flags & av.format.Flags.no_timestamps.value)
            # FFmpeg gives a bare stream a rate of 25, whatever the codec's own headers say.
            rates = (rate_hz, is_bare and stream.codec_rate, stream.average_rate, stream.guessed_rate)
            stated_hz = next((float(rate) for rate in rates if rate and 0 < rate < HIGHEST_RATE_HZ), None)
            self.rate_hz = stated_hz or USUAL_RATE_HZ
            self._has_stamps = not (rate_hz or is_bare)
            self._stated_s = (container.duration or 0) / av.time_base
            count = stream.frames if stream.frames < UNKNOWN_FRAME_COUNT else 0
            if name == "avi":  # FFmpeg shortens its duration to fit a file that was cut.
                self._stated_s = float(count * (stream.time_base or 0))
            elif container.duration_estimation_method == "bitrate":  # A guess.
                self._stated_s = 0.0
            # MPEG's containers state no length. FFmpeg takes it from their two ends, across any new clock.
            self._length_is_stated = self._stated_s > 0 and not rate_hz and not name.startswith("mpeg")
            self.frame_count = count or round(self._stated_s * self.rate_hz)
        if not stated_hz or not self.frame_count:
            self.frame_count, last_s = self._measured
            if not stated_hz and last_s > 0:
                self.rate_hz = (self.frame_count - 1) / last_s

    @cached_property
    def duration_s(self) -> float:
        return self._stated_s if self._length_is_stated else self._measured[1] + 1 / self.rate_hz

    @cached_property
    def _measured(self) -> tuple[int, float]:
        """The number of frames and the last one's time, from a pass over the file that decodes nothing."""
        count, clock = 0, _Clock(self.rate_hz)
        with self._open() as (container, stream), suppress(av.FFmpegError):
            for packet in container.demux(stream):
                if packet.size:
                    count += 1
                    clock.tick(self._seconds(packet.dts, stream))
        return count, clock.time_s

    def _seconds(self, stamp: int | None, stream: av.VideoStream) -> float | None:
        return stamp * float(stream.time_base or 0) if self._has_stamps and stamp is not None else None

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        """With its largest video stream: a smaller one is a preview."""
        options = {"protocol_whitelist": "file", "format_whitelist": CONTAINERS}
        with ExitStack() as stack:
            content = self._open_content and stack.enter_context(BufferedReader(self._open_content()))
            try:
                container = av.open(content or str(self.path.absolute()), "r", container_options=options)
            except av.FFmpegError as error:
                if isinstance(error, PermissionError):
                    raise
                raise HaustraError(
                    f"{self.path}: this is not a video or a still, or it was cut off before its index."
                ) from None
            streams = [
                stream
                for stream in stack.enter_context(container).streams.video
                if stream.cctx and not stream.disposition & av.stream.Disposition.attached_pic
            ]
            if not streams:
                raise HaustraError(f"{self.path}: it holds no video that can be decoded.")
            yield container, max(streams, key=lambda stream: stream.cctx.width * stream.cctx.height)

    def frames(self, threads: int | None = None, wanted: range = EVERY_FRAME) -> Iterator[Frame]:
        index = -1
        for index, (time_s, picture) in enumerate(self._timed(0.0, threads, wanted)):
            yield Frame(index, time_s, picture)
        if index < 0:
            raise HaustraError(f"{self.path}: not one frame of it decodes. It is damaged, or not a video.")

    def frames_from(self, start_s: float) -> Iterator[Frame]:
        """Frames from the key frame before `start_s` on, with indices counted from there."""
        return (Frame(index, *timed) for index, timed in enumerate(self._timed(start_s, 1, EVERY_FRAME)))

    def _timed(self, start_s: float, threads: int | None, wanted: range) -> Iterator[tuple[float, Picture]]:
        with self._open() as (container, stream):
            stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", threads or min(cores(), MOST_THREADS)
            stream.cctx.options = {
                "max_pixels": str(limits.PIXELS.most),
                "skip_loop_filter": "noref" if stream.cctx.height >= SHRUNK_FROM_PX else "default",
            }
            origin_s = self._seconds(stream.start_time, stream) if start_s else None
            if origin_s is not None:
                container.seek(round((origin_s + start_s) / float(stream.time_base or 1)), stream=stream)
            clock = _Clock(self.rate_hz, origin_s)
            for frame in self._decoded(container, stream, Skipper(stream, wanted)):
                if isinstance(frame, int):
                    yield clock.tick(self._seconds(frame, stream)), SKIPPED
                    continue
                aspect = float(stream.sample_aspect_ratio or stream.cctx.sample_aspect_ratio or 1)
                picture = DecodedPicture(frame, self._pixel_aspect if aspect == 1 else aspect)
                limits.PIXELS.check(picture.size[0] * picture.size[1], self.path)
                yield clock.tick(self._seconds(frame.best_effort_timestamp, stream)), picture

    def _decoded(
        self, container: InputContainer, stream: av.VideoStream, decoder: Skipper
    ) -> Iterator[av.VideoFrame | int]:
        faults, started, end_s = 0, False, 0.0
        try:
            for packet in container.demux():
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream is not stream or not packet.size:
                    continue
                try:
                    frames = decoder.decode(packet)
                except av.FFmpegError:
                    faults += started  # A stream that starts between key frames has lost nothing.
                    continue
                faults += packet.is_corrupt or any(
                    not isinstance(each, int) and each.is_corrupt for each in frames
                )
                started = started or bool(frames)
                yield from frames
        except av.FFmpegError:
            faults += 1
        try:
            yield from decoder.decode(None)
        except av.FFmpegError:
            faults += 1
        if container.format.name != "matroska,webm":  # Its duration counts from zero, not from its start.
            end_s -= (container.start_time or 0) / av.time_base
        if end_s < self._stated_s - max(3 / self.rate_hz, 0.1):
            self.damage = f"It was cut short, at {max(end_s, 0):.1f} s of {self._stated_s:.1f} s."
        elif container.format.name == "mpegts" and all(
            (container.size or 0) % size for size in TS_PACKET_BYTES
        ):
            self.damage = "It was cut short."
        elif faults:
            self.damage = f"It is damaged or cut short: {faults} of its packets did not decode whole."
