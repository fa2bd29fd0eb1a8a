"""Samples as `REC` lines, with the fields that one client has enabled."""

from collections import deque
from statistics import fmean

from pace_core.samples import Reason, Sample
from pace_core.screen import Screen
from pace_core.serve.open_gaze.wire_format import format_value

TICKS_PER_S = 1_000_000_000
NO_MARKER = "0"
# A record carries one marker, so a burst is queued. Beyond a second of records, the oldest are stale.
MAX_QUEUED_MARKERS = 32

# Groups for sensors that PACE lacks. Their fields are always 0.
_UNSUPPORTED_FIELDS = {
    "PUPIL_LEFT": "LPCX LPCY LPD LPS LPV",
    "PUPIL_RIGHT": "RPCX RPCY RPD RPS RPV",
    "EYE_LEFT": "LEYEX LEYEY LEYEZ LPUPILD LPUPILV",
    "EYE_RIGHT": "REYEX REYEY REYEZ RPUPILD RPUPILV",
    "PUPILMM": "LPMM LPMMV RPMM RPMMV",
    "CURSOR": "CX CY CS",
    "KB": "KB KBS",
    "BLINK": "BKID BKDUR BKPMIN",
    "DIAL": "DIAL DIALV",
    "GSR": "GSR GSRV",
    "HR": "HR HRV",
    "HR_PULSE": "HRP",
    "HR_IBI": "HRIBI",
    "TTL": "TTL0 TTL1 TTLV",
    "PIX": "PIXX PIXY PIXS PIXV",
}
# Format strings, keyed by the suffix of ENABLE_SEND_. The POG groups share PACE's one gaze point.
_GAZE = '{0}POGX="{{x:.5f}}" {0}POGY="{{y:.5f}}" {0}POGV="{{valid:d}}"'
FIELDS = {
    "COUNTER": 'CNT="{count}"',
    "TIME": 'TIME="{time_s:.5f}"',
    "TIME_TICK": 'TIME_TICK="{tick}"',
    "POG_FIX": 'FPOGX="{x:.5f}" FPOGY="{y:.5f}" FPOGS="{start_s:.5f}" FPOGD="{duration_s:.5f}"'
    ' FPOGID="{fixation_count}" FPOGV="{is_fixating:d}"',
    **{f"POG_{name}": _GAZE.format(name[0]) for name in ("LEFT", "RIGHT", "BEST")},
    "POG_AAC": 'APOGX="{aac[0]:.5f}" APOGY="{aac[1]:.5f}" APOGV="{valid:d}"',
    **{key: " ".join(f'{name}="0"' for name in names.split()) for key, names in _UNSUPPORTED_FIELDS.items()},
    "USER_DATA": 'USER="{marker}"',
    "PACE_REASON": 'PACE_REASON="{reason}"',  # an extension; no advice, because PsychoPy splits on spaces
}


class RecordFormatter:
    """`TIME` counts from `start_time_s`. `TIME_TICK` is the sample's timestamp in nanoseconds."""

    def __init__(self, start_time_s: float) -> None:
        self.enabled_groups: set[str] = set()
        self.marker_queue: deque[tuple[str, bool]] = deque(maxlen=MAX_QUEUED_MARKERS)
        self.aac_window: deque[tuple[float, float]] = deque(maxlen=1)  # the moving average of APOG
        self._start_time_s = start_time_s
        self._template = "<REC />\r\n"
        self._persistent_marker = NO_MARKER
        self._record_count = self._fixation_count = 0
        self._fixation_id: int | None = None
        self._fixation_start_s = self._fixation_end_s = 0.0

    def set_group_enabled(self, group: str, enabled: bool) -> None:
        (self.enabled_groups.add if enabled else self.enabled_groups.discard)(group)
        fields = [field for name, field in FIELDS.items() if name in self.enabled_groups]
        self._template = " ".join(["<REC", *fields, "/>\r\n"])

    def set_aac_length(self, sample_count: int) -> None:
        self.aac_window = deque(self.aac_window, max(sample_count, 1))

    def queue_marker(self, text: str, is_persistent: bool) -> None:
        """Put `text` in the next record without a marker and, if persistent, in all until the next one."""
        self.marker_queue.append((format_value(text), is_persistent))

    def format_record(self, sample: Sample, screen: Screen) -> bytes:
        self._record_count += 1
        time_s = sample.t - self._start_time_s
        # A model is not validated yet after a client's 5-point calibration, and must still give gaze.
        has_gaze = sample.valid and sample.unusable_reason in (None, Reason.LEARNING)
        x, y = screen.to_fraction(sample.x, sample.y) if has_gaze else (0.0, 0.0)
        if has_gaze:
            self.aac_window.append((x, y))
        elif sample.reason is not Reason.BLINK:
            self.aac_window.clear()
        if is_fixating := has_gaze and sample.fixation is not None:
            if sample.fixation != self._fixation_id:
                self._fixation_id, self._fixation_start_s = sample.fixation, time_s
                self._fixation_count += 1
            self._fixation_end_s = time_s
        return self._template.format(
            count=self._record_count,
            time_s=time_s,
            tick=round(sample.t * TICKS_PER_S),
            x=x,
            y=y,
            aac=list(map(fmean, zip(*self.aac_window, strict=True))) if has_gaze else (x, y),
            valid=has_gaze,
            reason=sample.effective_reason,
            start_s=self._fixation_start_s,
            duration_s=self._fixation_end_s - self._fixation_start_s,
            fixation_count=self._fixation_count,
            is_fixating=is_fixating,
            marker=self._pop_marker(),
        ).encode()

    def _pop_marker(self) -> str:
        if not self.marker_queue:
            return self._persistent_marker
        text, is_persistent = self.marker_queue.popleft()
        self._persistent_marker = text if is_persistent else NO_MARKER
        return text
