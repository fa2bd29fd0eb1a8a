"""Writes samples as a gaze file. docs/formats.md describes the columns."""

from typing import Protocol

from pace_core.samples import Sample

HEADER = (
    "t,x,y,valid,reason,usable,expected_error_px,expected_error_deg,fixation,"
    "head_yaw,head_pitch,head_roll,head_x,head_y,head_size,model_version,unusable_reason\n"
)


class TextSink(Protocol):
    def write(self, text: str, /) -> object: ...


class GazeWriter:
    """Writes the header, then one row per sample, with NaN and None as empty cells.
    The caller flushes and closes `stream`."""

    def __init__(self, stream: TextSink) -> None:
        self._stream = stream
        stream.write(HEADER)

    def write(self, sample: Sample) -> None:
        s, h = sample, sample.head
        head = f"{h.yaw:.2f},{h.pitch:.2f},{h.roll:.2f},{h.x:.4f},{h.y:.4f},{h.size:.4f}" if h else ",,,,,"
        fixation = "" if s.fixation is None else s.fixation
        row = (
            f"{s.t:.6f},{s.x:.2f},{s.y:.2f},{s.valid:d},{s.reason},{int(s.usable)},{s.expected_error_px:.1f},"
            f"{s.expected_error_deg:.2f},{fixation},{head},{s.model_version},{s.unusable_reason or ''}\n"
        )
        self._stream.write(row.replace("nan", ""))
