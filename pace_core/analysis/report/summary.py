"""The measures that a report shows."""

import math
from typing import Any

import numpy as np

from pace_core.analysis import measures
from pace_core.recordings.gaze_file import Gaze
from pace_core.screen import MAX_SIDE_PX, Screen

COMMON_SCREENS = ("1280x720", "1366x768", "1280x1024", "1920x1080", "1920x1200", "2560x1440", "3840x2160")


class GazeAnalysis:
    """The measures of `gaze`, optionally against `reference`. `screen` is inferred if `gaze` has none."""

    def __init__(self, gaze: Gaze, reference: Gaze | None = None) -> None:
        self.gaze, self.reference = gaze, reference
        self.screen = gaze.screen or _infer_screen(gaze)
        self.agreement = None if reference is None else measures.compute_agreement(gaze, reference)
        self.fixations = measures.find_fixations(gaze, self.screen)
        self.blinks = measures.find_blinks(gaze)
        self.loss_s = measures.compute_data_loss(gaze)
        self.summary = self._compute_summary()

    def _compute_summary(self) -> dict[str, Any]:
        """Return the output of `pace report --json`, with NaN for undefined values."""
        gaze, duration_s = self.gaze, measures.compute_duration(self.gaze)
        per_second = 1 / duration_s if duration_s else math.nan
        sampled_s = float(measures.compute_sample_durations(gaze).sum()) or math.nan
        summary: dict[str, Any] = {
            "simulated": gaze.simulated,
            "samples": len(gaze.t),
            "duration_s": duration_s,
            "rate_hz": len(gaze.t) / sampled_s,
            "data_loss": sum(self.loss_s.values()) * per_second,
            "data_loss_by_reason": {reason: lost_s * per_second for reason, lost_s in self.loss_s.items()},
            "fixations": len(self.fixations.start),
            "median_fixation_s": _compute_median(self.fixations.duration),
            "blinks": len(self.blinks.start),
            "blinks_per_minute": 60 * len(self.blinks.start) / sampled_s,
            "median_blink_s": _compute_median(self.blinks.duration),
            "median_expected_error_px": _compute_median(gaze.expected_error_px),
            **gaze.summarise_unusable(),
        }
        if (agreement := self.agreement) is not None:
            mean_px = float(agreement.error_px.mean())
            summary["reference"] = {
                "samples_compared": len(agreement.t),
                "mean_error_px": mean_px,
                "mean_error_deg": self.screen.to_degrees(mean_px),
                "median_error_px": _compute_median(agreement.error_px),
                "p95_error_px": float(np.percentile(agreement.error_px, 95)),
                "bias_px": agreement.bias_px,
                "correlation_x": agreement.correlation[0],
                "correlation_y": agreement.correlation[1],
                **(self.reference.summarise_unusable() if self.reference else {}),
            }
        return summary


def _infer_screen(gaze: Gaze) -> Screen:
    """Return the first common screen that contains nearly all the gaze, or else the gaze's bounding box."""
    if not gaze.valid.any():
        return Screen(1920, 1080)
    points = np.clip([gaze.x[gaze.valid], gaze.y[gaze.valid]], -MAX_SIDE_PX // 2, MAX_SIDE_PX // 2)
    (left, top), (right, bottom) = np.percentile(points, [2, 98], axis=1).astype(int).tolist()
    for screen in map(Screen.parse, COMMON_SCREENS):
        width, height = screen.width, screen.height
        if -0.1 * width < left and -0.1 * height < top and right < 1.03 * width and bottom < 1.03 * height:
            return screen
    return Screen(max(right - left, 640), max(bottom - top, 480), (left, top))


def _compute_median(values: np.ndarray | None) -> float:
    return math.nan if values is None or np.isnan(values).all() else float(np.nanmedian(values))
