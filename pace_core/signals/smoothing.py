"""Causal gaze smoothing and fixation numbering. Lengths are in screen diagonals; one degree is about 0.02.

Two Kalman filters track two hypotheses: that the current fixation or pursuit continues, and that a saccade
has ended it. The output is the mean of their positions, weighted by posterior probability. The log odds
accumulate, so a large saccade is accepted in its first frame, and one near the noise level after several.
"""

import math

from pace_core.errors import InputError
from pace_core.screen import Screen
from pace_core.signals.noise import NoiseEstimator

INITIAL_NOISE_STD = 0.04  # a prior that the first few frames outweigh
MIN_NOISE_STD = 0.003  # the drift and tremor of a fixating eye
INITIAL_VELOCITY_STD = 0.08  # per second: the prior at the start of a fixation or pursuit
PROCESS_NOISE_STD = 0.07  # the velocity's random walk over one second
SACCADE_SCALE = 0.1  # the typical amplitude, five degrees
SACCADE_RATE_HZ = 1.0  # below the physiological rate, which steadies the output during a fixation
ACCEPT_LOG_ODDS = 1.0  # above this, the saccade hypothesis becomes the current fixation
# A frame is in a saccade if its residual exceeds this amplitude plus this many standard deviations of noise.
MIN_SACCADE_AMPLITUDE, SACCADE_THRESHOLD_STDS = 0.022, 2.9
# A saccade often spans two frames within this interval, so the first's squared residual has this weight.
MAX_SACCADE_INTERVAL_S, PREVIOUS_RESIDUAL_WEIGHT = 0.05, 0.25
POST_SACCADE_S = 0.025  # the duration of post-saccadic oscillation
POST_BLINK_S = 0.08  # the lids occlude part of the iris for this long after a blink
# Gaze that returns this soon and this close was an outlier: two saccades and a fixation take longer.
MAX_OUTLIER_S, MAX_RETURN_STDS = 0.11, 2.5
MAX_DUPLICATE_S = 0.11  # the slowest camera gives a new image every 0.1 s
MAX_GAP_S = 0.5  # after a longer gap, the state no longer predicts the gaze
MAX_MAGNITUDE = 1e50  # its square is still finite

Pair = tuple[float, float]  # one value for x and one for y


class _KalmanFilter:
    """A constant-velocity model of one coordinate, with white-noise acceleration."""

    __slots__ = ("covariance", "position", "position_variance", "velocity", "velocity_variance")

    def __init__(self, position: float, noise_variance: float) -> None:
        self.position, self.position_variance = position, noise_variance
        self.velocity, self.velocity_variance, self.covariance = 0.0, INITIAL_VELOCITY_STD**2, 0.0

    def predict_and_update(self, dt: float, measurement: float, noise_variance: float) -> float:
        """Advance by `dt` seconds, apply `measurement`, and return its log likelihood."""
        # Predict: P = F P F' + Q, with F = [[1, dt], [0, 1]] and Q = q [[dt²/3, dt/2], [dt/2, 1]].
        q = PROCESS_NOISE_STD**2 * dt
        covariance = self.covariance + dt * (self.velocity_variance + q / 2)
        position_variance = self.position_variance + dt * (self.covariance + covariance - q * dt / 6)
        innovation = measurement - self.position - dt * self.velocity
        innovation_variance = position_variance + noise_variance
        # Update, with the gain K = (position_variance, covariance) / innovation_variance.
        self.position = measurement - innovation * noise_variance / innovation_variance
        self.velocity += innovation * covariance / innovation_variance
        self.position_variance = position_variance * noise_variance / innovation_variance
        self.covariance = covariance * noise_variance / innovation_variance
        self.velocity_variance += q - covariance * covariance / innovation_variance
        squared_z_score = innovation * innovation / innovation_variance
        return -0.5 * (squared_z_score + math.log(math.tau * innovation_variance))


class _Hypothesis:
    """The gaze, given that the last saccade ended at `start_s`."""

    __slots__ = ("start_s", "x", "y")

    def __init__(self, start_s: float, point: Pair, noise_variances: Pair) -> None:
        self.start_s = start_s
        self.x = _KalmanFilter(point[0], noise_variances[0])
        self.y = _KalmanFilter(point[1], noise_variances[1])

    def predict_and_update(self, dt: float, point: Pair, noise_variances: Pair) -> float:
        x_log_likelihood = self.x.predict_and_update(dt, point[0], noise_variances[0])
        return x_log_likelihood + self.y.predict_and_update(dt, point[1], noise_variances[1])


def _compute_saccade_log_density(dt: float, amplitude: float) -> float:
    """Return the log of P(a saccade within `dt` s) times the bivariate Cauchy density at `amplitude`."""
    peak_density = SACCADE_RATE_HZ * max(dt, 1e-3) / (math.tau * SACCADE_SCALE**2)
    return math.log(peak_density) - 3 * math.log(math.hypot(1, amplitude / SACCADE_SCALE))


class GazeFilter:
    """Smooths one stream of gaze points. `saccade_score` exceeds 1 if the latest frame is in a saccade."""

    def __init__(self, screen: Screen) -> None:
        self._diagonal = screen.diagonal
        self._x_noise, self._y_noise = NoiseEstimator(INITIAL_NOISE_STD), NoiseEstimator(INITIAL_NOISE_STD)
        self._fixation_id = 0
        self._t = self._filtered_s = self._changed_s = self._settled_s = -math.inf
        self._previous = self._smoothed = self._labelled_point = (0.0, 0.0)
        self.interrupt()

    def interrupt(self) -> None:
        """Report that the eyes are lost, so that the next point begins a new fixation."""
        self._fixation_hypothesis: _Hypothesis | None = None
        self._saccade_hypothesis: _Hypothesis | None = None
        self._labelled_hypothesis: _Hypothesis | None = None  # the last one that had a fixation id
        self._saccade_log_odds = self._labelled_s = -math.inf
        self._squared_residual = self.saccade_score = 0.0

    def update(self, t: float, x: float, y: float) -> tuple[float, float, int | None]:
        """Filter a point in pixels at `t` seconds. Return the smoothed x and y in pixels, and the id of the
        fixation or pursuit, which counts up from 1, or None between two of them."""
        if not abs(t) + abs(x) + abs(y) < MAX_MAGNITUDE:
            raise InputError(f"gaze and its time must be finite, not ({x}, {y}) at {t}")
        point = float(x) / self._diagonal, float(y) / self._diagonal
        dt, self._t = t - self._t, t
        if self._fixation_hypothesis is None or not 0 <= dt <= MAX_GAP_S:
            self.interrupt()
            self._fixation_hypothesis = _Hypothesis(t, point, self._get_noise_variances())
            self._smoothed, self._changed_s, self._filtered_s = point, t, t
            self._settled_s = t + POST_BLINK_S if math.isfinite(dt) else t
        elif point != self._previous or t - self._changed_s > MAX_DUPLICATE_S:
            self._update_hypotheses(self._fixation_hypothesis, t, point)
        self._previous = point
        fixation_id = None if t < self._settled_s else self._assign_fixation_id(self._fixation_hypothesis, t)
        return self._smoothed[0] * self._diagonal, self._smoothed[1] * self._diagonal, fixation_id

    def _get_noise_variances(self) -> Pair:
        return self._x_noise.std**2 + MIN_NOISE_STD**2, self._y_noise.std**2 + MIN_NOISE_STD**2

    def _update_hypotheses(self, fixation: _Hypothesis, t: float, point: Pair) -> None:
        noise_variances, residual = self._get_noise_variances(), math.dist(point, self._smoothed)
        dt, self._filtered_s = t - self._filtered_s, t
        if point != self._previous:
            self._changed_s = t
        self._x_noise.add_difference(point[0] - self._previous[0])
        self._y_noise.add_difference(point[1] - self._previous[1])
        self._update_saccade_score(t, dt, residual, noise_variances)

        # Of a saccade in this frame and the pending one from an earlier frame, retain the more probable.
        saccade, log_odds = self._saccade_hypothesis, self._saccade_log_odds
        fixation_log_likelihood = fixation.predict_and_update(dt, point, noise_variances)
        new_log_odds = _compute_saccade_log_density(dt, residual) - fixation_log_likelihood + max(log_odds, 0)
        if saccade is not None:
            log_odds += saccade.predict_and_update(dt, point, noise_variances) - fixation_log_likelihood
        if saccade is None or new_log_odds > log_odds:
            saccade, log_odds = _Hypothesis(t, point, noise_variances), new_log_odds

        probability = 0.5 + 0.5 * math.tanh(log_odds / 2)  # the logistic function, which cannot overflow
        self._smoothed = (
            fixation.x.position + probability * (saccade.x.position - fixation.x.position),
            fixation.y.position + probability * (saccade.y.position - fixation.y.position),
        )
        if log_odds > ACCEPT_LOG_ODDS:
            self._fixation_hypothesis, saccade, log_odds = saccade, None, -math.inf
        self._saccade_hypothesis, self._saccade_log_odds = saccade, log_odds

    def _update_saccade_score(self, t: float, dt: float, residual: float, noise_variances: Pair) -> None:
        threshold = MIN_SACCADE_AMPLITUDE + SACCADE_THRESHOLD_STDS * math.sqrt(sum(noise_variances) / 2)
        previous_term = PREVIOUS_RESIDUAL_WEIGHT * self._squared_residual
        self._squared_residual = (residual / threshold) ** 2
        self.saccade_score = self._squared_residual + (previous_term if dt < MAX_SACCADE_INTERVAL_S else 0)
        if self.saccade_score > 1:
            self._settled_s = max(self._settled_s, t + POST_SACCADE_S)

    def _assign_fixation_id(self, hypothesis: _Hypothesis, t: float) -> int:
        if hypothesis is not self._labelled_hypothesis:
            radius = MAX_RETURN_STDS * math.sqrt(max(self._get_noise_variances()))
            was_brief = 0 < hypothesis.start_s - self._labelled_s < MAX_OUTLIER_S
            self._fixation_id += not (was_brief and math.dist(self._smoothed, self._labelled_point) < radius)
        self._labelled_hypothesis, self._labelled_s, self._labelled_point = hypothesis, t, self._smoothed
        return self._fixation_id
