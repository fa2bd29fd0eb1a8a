"""Recognises clicks that a program, such as a dwell clicker, placed at the engine's own output.

Such echoes come in runs, so a two-state hidden Markov model tells them from a user's accurate clicks. In each
state, a click's distance from the nearest recent output is Gaussian. Lengths are in screen diagonals.
"""

import math
from collections import deque

from pace_core.limits import MAX_EVENT_AGE_S

MAX_DWELL_S = 2.0  # a dwell click follows the pointer's move to the gaze by up to this long
START_PROBABILITY, CONTINUE_PROBABILITY = 0.003, 0.9  # of a run of echoes, at each click
# The standard deviation in each state: its ratio to the output's expected error, its minimum and its maximum.
ECHO_SCALE, GENUINE_SCALE = (0.1, 0.0016, 0.005), (0.35, 0.004, 0.03)
MIN_PROBABILITY = 0.8  # to ignore a click
MAX_OUTPUTS = 4_000  # four seconds at 1 kHz; bounds memory when the clock does not advance


class EchoFilter:
    def __init__(self) -> None:
        self._probability = 0.0  # that the latest click was an echo
        self._outputs: deque[tuple[float, float, float, float]] = deque(maxlen=MAX_OUTPUTS)

    def add_output(self, x: float, y: float, t: float, error: float) -> None:
        """`error` is the expected one, or 0 if the model may be far more accurate than it is known to be."""
        self._outputs.append((x, y, t, error))
        while t - self._outputs[0][2] > MAX_DWELL_S + MAX_EVENT_AGE_S:
            self._outputs.popleft()

    def is_echo(self, x: float, y: float, t: float) -> bool:
        """Classify the next click."""
        recent = [(math.hypot(x - u, y - v), e) for u, v, s, e in self._outputs if 0 <= t - s <= MAX_DWELL_S]
        if not recent:
            return False
        distance, error = min(recent)
        echo, genuine = (
            min(max(ratio * error, low), high) for ratio, low, high in (ECHO_SCALE, GENUINE_SCALE)
        )
        likelihood_ratio = (genuine / echo) ** 2 * math.exp(distance**2 / 2 * (genuine**-2 - echo**-2))
        prior = START_PROBABILITY + (CONTINUE_PROBABILITY - START_PROBABILITY) * self._probability
        self._probability = prior * likelihood_ratio / (prior * likelihood_ratio + 1 - prior)
        return self._probability > MIN_PROBABILITY
