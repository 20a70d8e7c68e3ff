"""Every limit on input, set above real use. Past one, Haustra refuses before it does the work."""

from dataclasses import dataclass

from haustra.errors import HaustraError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str

    def check(self, found: float, where: object) -> None:
        if found > self.most:
            raise HaustraError(f"{where}: {found:,.0f} {self.unit} is over the limit of {self.most:,}.")


PIXELS = Limit(50_000_000, "pixels")  # An 8K frame has 33 million.
FRAGMENTS = Limit(2_000_000, "fragments")  # Of DICOM video: one a frame at 60 Hz would be nine hours.
VOXELS = Limit(1_000_000_000, "voxels")  # A thin-slice CT of the abdomen has 160 to 300 million.
TEXT_BYTES = Limit(1_000_000_000, "bytes")  # COCO labels for 3 million frames take about 700 MB.
ROWS = Limit(5_000_000, "rows")  # Eight sensors at 40 Hz for three hours give 3.5 million.
ARRAY_BYTES = Limit(2_000_000_000, "bytes")  # Of a saved model or plan; the largest is under 400 MB.
SENSORS = Limit(256, "sensors")  # Trackers have up to 32.
MESSAGE_BYTES = Limit(64_000_000, "bytes in a message")  # A raw 4K image over OpenIGTLink has 25 MB.
POSE_RATE = Limit(20_000, "poses a second")  # 32 sensors at 400 Hz give 12,800.
SILENT_S = Limit(60, "seconds without a frame")  # Then a decoder has hung: an 8K frame takes under a second.
