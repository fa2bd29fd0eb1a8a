"""Open Gaze's calibration: the client draws the targets, and the daemon times them and trains."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import fmean

from pace_core.errors import InputError, LimitError
from pace_core.live.hub import Hub
from pace_core.serve.open_gaze.wire_format import OpenGazeCommand, format_element
from pace_core.serve.quality import TargetQuality
from pace_core.serve.targets import Point, TargetTrainer, measure_target

# Gazepoint's defaults.
DEFAULT_POINTS = ((0.5, 0.5), (0.85, 0.15), (0.85, 0.85), (0.15, 0.85), (0.15, 0.15))
DEFAULT_TIMES_S = {"CALIBRATE_DELAY": 0.5, "CALIBRATE_TIMEOUT": 1.25}
MAX_POINTS, MAX_TIME_S = 100, 60.0
MIN_DWELL_S = 0.1  # a few frames, the minimum for measurement and training
RESULT_FIELDS = ("CALX", "CALY", "LX", "LY", "LV", "RX", "RY", "RV")
NO_WINDOW_WARNING = (
    "pace: an Open Gaze client set CALIBRATE_SHOW=1, but PACE has no calibration window, so nothing"
    " is learned: let the client draw the targets, or run pace calibrate"
)

_log = logging.getLogger(__name__)


class OpenGazeCalibration:
    """One client's calibration settings and latest results."""

    def __init__(self, hub: Hub, write: Callable[[bytes], None], is_stored: bool) -> None:
        self._hub, self._write, self._is_stored = hub, write, is_stored
        self._points: list[Point] = list(DEFAULT_POINTS)
        self._times_s = dict(DEFAULT_TIMES_S)
        self._window_requested = False
        self._results: list[TargetQuality] = []

    def handle_command(self, command: OpenGazeCommand) -> dict[str, object]:
        """Return the ACK attributes for any CALIBRATE_ command but START, or raise InputError for a NACK."""
        match command.id:
            case "CALIBRATE_DELAY" | "CALIBRATE_TIMEOUT":
                if command.is_set:
                    self._times_s[command.id] = command.get_number("VALUE", MAX_TIME_S)
                return {"VALUE": self._times_s[command.id]}
            case "CALIBRATE_SHOW":
                if command.is_set:
                    self._window_requested = command.get_state()
                return {"STATE": self._window_requested}
            case "CALIBRATE_CLEAR" | "CALIBRATE_RESET":
                if command.is_set:
                    self._points = list(DEFAULT_POINTS) if command.id == "CALIBRATE_RESET" else []
                return {"PTS": len(self._points)}
            case "CALIBRATE_ADDPOINT":
                if command.is_set:
                    if len(self._points) >= MAX_POINTS:
                        raise LimitError(f"too many points: the limit is {MAX_POINTS}")
                    self._points.append((command.get_number("X", 1), command.get_number("Y", 1)))
                return {"PTS": len(self._points)} | _flatten_rows(("X", "Y"), self._points)
            case "CALIBRATE_RESULT_SUMMARY":
                errors_px = [result.accuracy_px for result in self._results if result.has_gaze]
                return {"AVE_ERROR": fmean(errors_px or [0.0]), "VALID_POINTS": len(errors_px)}
        raise InputError(f"unknown command {command.id}")

    async def run(self, is_pygaze: bool) -> None:
        """Measure each point before training on it, so that the results are out-of-sample errors."""
        points, is_drawn = list(self._points), not self._window_requested
        settle_s = self._times_s["CALIBRATE_DELAY"]
        dwell_s = max(self._times_s["CALIBRATE_TIMEOUT"], MIN_DWELL_S)
        if not is_drawn:
            _log.warning(NO_WINDOW_WARNING)
        trainer, results = TargetTrainer(self._hub, volatile=not self._is_stored), []
        for number, point in enumerate(points, 1):
            self._send_point("CALIB_START_PT", number, point)
            results.append(await measure_target(self._hub, point, settle_s, dwell_s))
            if is_drawn:
                with suppress(LimitError):
                    trainer.add_target(point)
            self._send_point("CALIB_RESULT_PT", number, point)
        await trainer.wait_for_training()
        if is_pygaze and points and self._results:  # PyGaze aborts a repeated run without one extra start
            self._send_point("CALIB_START_PT", len(points) + 1, points[-1])
        self._results = results if is_drawn else []
        rows = [self._build_result_row(result, is_drawn and result.has_gaze) for result in results]
        self._write(format_element("CAL", "CALIB_RESULT", **_flatten_rows(RESULT_FIELDS, rows)))

    def _send_point(self, element_id: str, number: int, point: Point) -> None:
        self._write(format_element("CAL", element_id, PT=number, CALX=point[0], CALY=point[1]))

    def _build_result_row(self, result: TargetQuality, is_valid: bool) -> tuple[float, ...]:
        gaze = self._hub.screen.to_fraction(result.gaze_x, result.gaze_y) if is_valid else (0.0, 0.0)
        return *self._hub.screen.to_fraction(result.x, result.y), *gaze, is_valid, *gaze, is_valid


def _flatten_rows(names: tuple[str, ...], rows: Sequence[tuple[float, ...]]) -> dict[str, object]:
    """Return the cells as attributes whose names end in the 1-based row number: X1, Y1, X2, Y2 and so on."""
    return {f"{name}{n}": row[column] for n, row in enumerate(rows, 1) for column, name in enumerate(names)}
