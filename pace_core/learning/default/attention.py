"""A hidden Markov model of whether events are watched. Unwatched ones come in runs, as in a game."""

import math
from collections import deque

from pace_core.arrays import FloatArray

LAPSE_PROBABILITY, RETURN_PROBABILITY = 0.02, 0.05  # the transitions, at each event
# A run may also mean that the model has failed in a way that no challenger explains. It is taken for that
# after this many events, each with a gaze this far, in screen diagonals, from the last few such events'.
MAX_UNCONFIRMED_COUNT, MIN_GAZE_MOVEMENT, GAZE_HISTORY = 50, 0.15, 4
CONFIRMING_ATTENTION = 0.9  # ends a run


class AttentionFilter:
    """`attention` is the probability that the next event is watched."""

    def __init__(self) -> None:
        self.attention = 1 - LAPSE_PROBABILITY
        self._unconfirmed_count = 0
        self._gazes: deque[FloatArray] = deque(maxlen=GAZE_HISTORY)

    @property
    def refutes_model(self) -> bool:
        return self._unconfirmed_count >= MAX_UNCONFIRMED_COUNT

    def add_event(self, likelihood_ratio: float, gaze: FloatArray) -> None:
        """`likelihood_ratio` is of watched against unwatched, and `gaze`, (2,), is the event's prediction."""
        odds = self.attention / (1 - self.attention) * likelihood_ratio
        self.attention = (odds * (1 - LAPSE_PROBABILITY) + RETURN_PROBABILITY) / (1 + odds)
        if self.attention > CONFIRMING_ATTENTION:
            self._unconfirmed_count = 0
        elif all(math.dist(gaze, other) > MIN_GAZE_MOVEMENT for other in self._gazes):
            self._gazes.append(gaze)
            self._unconfirmed_count += 1
