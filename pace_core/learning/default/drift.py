"""Change-point detection by sequential probability ratio tests.

Each event proposes challengers to the incumbent model: that model, on the same or the flipped image, plus the
offset that would make the event an inlier. A challenger is scored on later events only, each before it
updates the offset. Lengths are in screen diagonals.
"""

from dataclasses import dataclass

import numpy as np

from pace_core.arrays import FloatArray
from pace_core.learning.default.training_set import Records
from pace_core.learning.familiarity import Region
from pace_core.learning.student_t import OUTLIER_DENSITY, compute_irls_weight, compute_student_t_density

# A challenger wins by two log-likelihood ratios. `score` rules out chance: it is against the better of the
# incumbent and unwatched events. `spread_score` rules out a habit of looking beside one group of buttons: it
# is against the incumbent, and discounts an event near those that already support the challenger.
MIN_SCORE, MIN_SPREAD_SCORE = 6.6, 4.2
MAX_EVENT_SCORE = 3.0  # so a challenger needs three later events, however precise the user is
SUSPECT_FRACTION = 0.7  # of both minimums: the gaze is not usable while such a challenger gains
CHALLENGER_ATTENTION = 0.65  # in `score`, so that unwatched events among the watched ones cost little
REJECT_SCORE = -2.0
SUPPORT_RADIUS, SUPPORT_HISTORY = 0.1, 40  # the standard deviation of "near", and the events to remember
SUPPORT_EXPONENT = 2.5  # any number of events at one point then sum to less than MIN_SPREAD_SCORE
REGION_MARGIN = 0.03  # around the taught region
MAX_CHALLENGERS = 64  # the least advanced are dropped
CHALLENGER = np.dtype(
    [
        ("first_serial", np.int64),
        ("is_flipped", np.bool_),
        ("offset", np.float64, 2),
        ("offset_variance", np.float64),
        ("score", np.float64),
        ("spread_score", np.float64),
        ("region", np.float64, (2, 2)),  # the taught region's corners when it was proposed
        ("support", np.float64, SUPPORT_HISTORY),  # each recent event's probability of being its inlier
    ]
)


@dataclass(frozen=True)
class Residuals:
    """An event's residuals under the incumbent, for the image as it is and, if possible, flipped."""

    values: FloatArray  # (orientations, candidates, 2)
    variances: FloatArray  # (orientations,): the expected ones, on each axis
    mixture_priors: FloatArray  # (candidates,), if the event is watched

    @property
    def outlier_density(self) -> float:
        return float(1 - self.mixture_priors.sum()) * OUTLIER_DENSITY

    @property
    def density(self) -> float:
        """The event's likelihood under the incumbent, if it is watched."""
        densities = compute_student_t_density((self.values[0] ** 2).sum(axis=1), self.variances[0])
        return float(self.mixture_priors @ densities) + self.outlier_density


@dataclass(frozen=True)
class Change:
    """A challenger that has won."""

    first_serial: int
    is_flipped: bool
    offset: FloatArray  # (2,)
    offset_variance: float


class DriftDetector:
    """`suspected_offset` is the length of the offset of a challenger that is about to win, else 0."""

    def __init__(self) -> None:
        self._challengers = np.zeros(0, CHALLENGER)
        self._points, self._event_count = np.zeros((SUPPORT_HISTORY, 2)), 0  # a ring buffer
        self.suspected_offset = 0.0

    def detect_change(
        self, record: Records, residuals: Residuals, attention: float, region: Region
    ) -> Change | None:
        """Add `record`, (1,), watched with the probability `attention`. Return a challenger that wins."""
        challengers, point, index = self._challengers, record["point"][0], self._event_count % SUPPORT_HISTORY
        orientations = challengers["is_flipped"].astype(int)
        innovations = residuals.values[orientations] - challengers["offset"][:, None]  # (challengers, k, 2)
        squared = (innovations**2).sum(axis=-1)
        variances = (residuals.variances[orientations] + challengers["offset_variance"])[:, None]
        responsibilities = residuals.mixture_priors * compute_student_t_density(squared, variances)
        densities = responsibilities.sum(axis=1) + residuals.outlier_density
        responsibilities /= densities[:, None]

        incumbent = residuals.density
        null_density = max(incumbent, attention * incumbent + (1 - attention) * OUTLIER_DENSITY)
        hedged_densities = CHALLENGER_ATTENTION * densities + (1 - CHALLENGER_ATTENTION) * OUTLIER_DENSITY
        gains = np.minimum(np.log([hedged_densities / null_density, densities / incumbent]), MAX_EVENT_SCORE)
        nearness = np.exp(-((self._points - point) ** 2).sum(axis=1) / (2 * SUPPORT_RADIUS**2))
        spread_weights = (1 + challengers["support"] @ nearness) ** -SUPPORT_EXPONENT
        challengers["score"] += np.sqrt(record["sample_weight"]) * gains[0]
        # Outside the taught region, residuals share an offset with no change: the incumbent extrapolates.
        lower, upper = challengers["region"].swapaxes(0, 1)
        is_inside = np.maximum(lower - point, point - upper).max(axis=1) < REGION_MARGIN
        challengers["spread_score"] += spread_weights * gains[1] * is_inside
        challengers["support"][:, index], self._points[index] = responsibilities.sum(axis=1), point
        self._event_count += 1

        # A Kalman update of each offset, by each candidate in proportion to its responsibility.
        kalman_gains = responsibilities * np.minimum(compute_irls_weight(squared, variances), 1)
        kalman_gains *= (spread_weights * challengers["offset_variance"])[:, None] / variances
        challengers["offset"] += (kalman_gains[..., None] * innovations).sum(axis=1)
        challengers["offset_variance"] *= 1 - kalman_gains.sum(axis=1)

        progress = np.minimum(
            challengers["score"] / MIN_SCORE, challengers["spread_score"] / MIN_SPREAD_SCORE
        )
        if progress.max(initial=0) >= 1:
            winner = challengers[progress.argmax()]
            self._challengers, self.suspected_offset = challengers[:0], 0.0
            return Change(
                int(winner["first_serial"]),
                bool(winner["is_flipped"]),
                winner["offset"],
                float(winner["offset_variance"]),
            )
        suspects = challengers["offset"][(progress > SUSPECT_FRACTION) & (gains[0] > 1)]
        self.suspected_offset = float(np.linalg.norm(suspects, axis=1).max(initial=0))
        ranked = challengers[np.argsort(-progress, kind="stable")]
        survivors = ranked[ranked["score"] > REJECT_SCORE][:MAX_CHALLENGERS]
        proposals = np.zeros(residuals.values.shape[:2], CHALLENGER)
        proposals["first_serial"], proposals["offset"] = record["serial"], residuals.values
        proposals["is_flipped"][1:], proposals["offset_variance"] = True, residuals.variances[:, None]
        proposals["support"][..., index] = 1
        proposals["region"] = (region.left, region.top), (region.right, region.bottom)
        self._challengers = np.append(survivors, proposals)
        return None
