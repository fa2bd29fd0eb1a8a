"""Monitor geometry, and conversions between desktop pixels, screen fractions and degrees."""

import math
import re
from dataclasses import dataclass

from pace_core.errors import InputError

MAX_SIDE_PX = 65_536  # over eight times the width of an 8K monitor
_GEOMETRY_PATTERN = re.compile(r"(\d{1,9})\s*[x×]\s*(\d{1,9})(?:([+-]\d{1,9})([+-]\d{1,9}))?")


@dataclass(frozen=True, slots=True)
class Screen:
    """A monitor. `width`, `height` and `origin` (its top left corner) are in desktop pixels. Errors are also
    reported in degrees if `size_mm` (width, height) and `distance_mm` (the viewing distance) are set."""

    width: int
    height: int
    origin: tuple[int, int] = (0, 0)
    size_mm: tuple[float, float] | None = None
    distance_mm: float | None = None

    def __post_init__(self) -> None:
        if not (1 <= self.width <= MAX_SIDE_PX and 1 <= self.height <= MAX_SIDE_PX):
            raise InputError(
                f"a screen's sides must be 1 to {MAX_SIDE_PX} px, not {self.width}x{self.height}"
            )
        if len(self.origin) != 2 or not all(map(math.isfinite, self.origin)):
            raise InputError(f"a screen's origin must be two finite numbers, not {self.origin}")
        if self.size_mm is not None and (
            len(self.size_mm) != 2 or not all(0 < side < math.inf for side in self.size_mm)
        ):
            raise InputError(f"a screen's size in mm must be two positive numbers, not {self.size_mm}")
        if self.distance_mm is not None and not 0 < self.distance_mm < math.inf:
            raise InputError(f"the viewing distance must be a positive number of mm, not {self.distance_mm}")

    @classmethod
    def parse(cls, text: str) -> "Screen":
        """Parse `1920x1080`, or `1920x1080-1920+0` for a monitor whose origin is (-1920, 0)."""
        match = _GEOMETRY_PATTERN.fullmatch(text.strip().lower())
        if not match:
            raise InputError(f"a screen is written as 1920x1080 or 1920x1080+0+0, not {text!r}")
        width, height, left, top = map(int, match.groups("0"))
        return cls(width, height, (left, top))

    @property
    def diagonal(self) -> float:
        return math.hypot(self.width, self.height)

    def contains(self, x: float, y: float) -> bool:
        return 0 <= x - self.origin[0] <= self.width and 0 <= y - self.origin[1] <= self.height

    def to_fraction(self, x: float, y: float) -> tuple[float, float]:
        """Convert desktop pixels to screen fractions: (0, 0) is the top left, (1, 1) the bottom right."""
        return (x - self.origin[0]) / self.width, (y - self.origin[1]) / self.height

    def to_pixels(self, x: float, y: float) -> tuple[float, float]:
        return self.origin[0] + x * self.width, self.origin[1] + y * self.height

    def to_degrees(self, length_px: float) -> float:
        """Return the visual angle of a length centred on the screen; NaN without the physical geometry."""
        if self.size_mm is None or self.distance_mm is None:
            return math.nan
        length_mm = length_px * math.hypot(*self.size_mm) / self.diagonal
        return math.degrees(2 * math.atan(length_mm / (2 * self.distance_mm)))
