"""The training set: a record for each example, its sample weight, and the choice of examples to evict.

Lengths are in screen diagonals.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pace_core.arrays import Float32Array, FloatArray
from pace_core.learning.candidates import MAX_CANDIDATES
from pace_core.samples import EventKind

Records = NDArray[Any]  # (n,) of RECORD
RECORD = np.dtype(
    [
        ("serial", np.int64),
        ("point", np.float64, 2),  # from the screen's centre
        ("is_target", np.bool_),
        ("is_key", np.bool_),
        ("is_backlog", np.bool_),  # it was learned from a queue, as when a profile is opened
        ("is_volatile", np.bool_),  # it is outside CAPACITY, and ages no context
        ("context", np.int64),  # the person and view; the lowest is the profile owner's
        ("is_refuted", np.bool_),  # its context is a guest's, and shows no relation of gaze and points
        ("epoch", np.int64),  # a new one begins at each change point
        ("is_mirrored", np.bool_),  # `Layout.mirror` is applied to its features
        ("attention", np.float64),  # the probability, from earlier events, that it was watched
        ("sample_weight", np.float64),  # independent of the residual
        ("priors", np.float64, MAX_CANDIDATES),  # from timing; 0 where there is no candidate
        ("candidate_weights", np.float64, MAX_CANDIDATES),  # they average the candidates' features
        ("inlier_probability", np.float64),  # the sum of the candidates' responsibilities
        ("regression_weight", np.float64),  # divides the noise variance
    ]
)

CAPACITY = 1_500
VOLATILE_CAPACITY = 200  # twenty calibrations; the oldest are evicted
REPEAT_RADIUS = 0.013  # 20 px of 1280×1024: an event this near the previous one repeats it
REPEAT_WEIGHT = 0.1  # people press one button repeatedly while looking elsewhere
NEIGHBOUR_RADIUS = 0.02  # recent events this near each other share their weight
NEIGHBOUR_HISTORY = 30  # events; a later return to a position is under other conditions, and counts in full
KEY_WEIGHT = 0.3  # many typists look at the keyboard
MAX_KEY_FRACTION = 0.25  # the keys' total weight, relative to that of the other events
REFUTED_WEIGHT = 0.01  # so that a guest who ignores the targets cannot degrade the shared process
MAX_CONTEXTS = 8
# A context expires when there are this many newer examples for each of its own, and at least the minimum.
ABSENCE_PER_EXAMPLE, MIN_ABSENCE = 3, 100
PROTECTED_COUNT = 100  # the newest examples are never evicted
CELL_SIZE = 0.1  # of the grid on which eviction preserves screen coverage
HALF_LIFE = 5_000  # events


def compute_sample_weight(kind: EventKind, point: FloatArray, previous: Records) -> float:
    """Return a weight in (0, 1], lower where `point`, (2,), repeats the `previous` records of its epoch."""
    if kind is EventKind.TARGET:
        return 1.0
    previous = previous[-NEIGHBOUR_HISTORY:]
    distances = np.linalg.norm(previous["point"] - point, axis=1)
    weight = KEY_WEIGHT if kind is EventKind.KEY else 1.0
    if len(previous) and distances[-1] < REPEAT_RADIUS:
        weight *= REPEAT_WEIGHT
    return weight / np.sqrt(1 + previous["sample_weight"][distances < NEIGHBOUR_RADIUS].sum())


def balance_sample_weights(records: Records) -> FloatArray:
    """Return the sample weights, (n,), with the keys scaled down together so that they cannot dominate."""
    weights = records["sample_weight"] * np.where(records["is_refuted"], REFUTED_WEIGHT, 1)
    is_key = records["is_key"]
    max_key_total = MAX_KEY_FRACTION * weights[~is_key].sum() + 1
    return weights * np.where(is_key, max_key_total / max(weights[is_key].sum(), max_key_total), 1)


def select_inliers(records: Records) -> NDArray[np.bool_]:
    """Return a mask of the records that show where the user looked, (n,)."""
    return (records["inlier_probability"] > 0.5) & ~records["is_key"]


def find_expired_contexts(records: Records) -> list[int]:
    """Return the contexts to delete. The owner's, which is the first, never expires. A backlog ages none, so
    that a profile opens whole."""
    newest_first = records[::-1]
    ids, indices, counts = np.unique(newest_first["context"], return_index=True, return_counts=True)
    is_counted = ~(newest_first["is_backlog"] | newest_first["is_volatile"])
    absences = (np.cumsum(is_counted) - is_counted)[indices]
    overdue = (absences / np.maximum(ABSENCE_PER_EXAMPLE * counts, MIN_ABSENCE))[1:]
    is_expired = overdue > 1
    if len(ids) > MAX_CONTEXTS and is_counted[0]:
        is_expired[overdue.argmax()] = True
    return ids[1:][is_expired].tolist()


def select_retained_indices(records: Records, conditions: Float32Array) -> NDArray[np.intp]:
    """Return the sorted indices of `CAPACITY` records that cover the screen and `conditions`, (n, c).

    A record's score falls with each newer one in its stratum: its grid cell, kind, context and conditions.
    """
    deviations = np.maximum(conditions.std(axis=0), 1e-12)
    bands = np.digitize((conditions - conditions.mean(axis=0)) / deviations, (-1, 1))
    keys = np.column_stack(
        [np.floor(records["point"] / CELL_SIZE), records["is_key"], records["context"], bands]
    )
    strata = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    order = np.lexsort((-records["serial"], strata))
    newer_counts = np.empty(len(records))
    newer_counts[order] = np.arange(len(records)) - strata[order].searchsorted(strata[order])
    ages = records["serial"][-1] - records["serial"]
    information = (0.1 + records["inlier_probability"]) * np.sqrt(records["sample_weight"])
    scores = information * 0.5 ** (ages / HALF_LIFE) / (1 + newer_counts)
    scores[-PROTECTED_COUNT:] = np.inf
    return np.sort(np.argsort(-scores, kind="stable")[:CAPACITY])
