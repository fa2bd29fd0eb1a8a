"""One timeline for a recording whose clock jumped backwards: each segment follows the previous one."""

from dataclasses import replace

import numpy as np

from pace_core.recordings.events import Action, Control, EventLog

# Inserted between segments. It counts as missing data, so no fixation or interpolation spans the jump.
JUMP_GAP_S = 1.0


def compute_jump_shift(previous_time: float, t: float) -> float:
    """Return the seconds to add to `t` and all later times, given the previous frame's time."""
    return previous_time - t + JUMP_GAP_S if t < previous_time else 0.0


def compute_shifts(times: np.ndarray) -> np.ndarray:
    """Return the seconds, shape (n,), that make `times`, shape (n,) in order of arrival, non-decreasing."""
    shifts_s = np.zeros(len(times))
    for row in np.flatnonzero(np.diff(times) < 0) + 1:
        shifts_s[row] = compute_jump_shift(times[row - 1], times[row])
    return shifts_s.cumsum()


def shift_log(log: EventLog, frame_times: np.ndarray) -> EventLog:
    """Shift each entry like the preceding frame, or like the next frame if it directly follows a rewind."""
    if log.frame_indices is None or not len(frame_times):
        return log
    shifts_s, entries, rewind_arrival = compute_shifts(frame_times), [], 0
    for entry, arrival in zip(log.entries, log.frame_indices, strict=True):
        frame_index = arrival if arrival == rewind_arrival else arrival - 1
        entries.append(replace(entry, t=entry.t + float(shifts_s.take(frame_index, mode="clip"))))
        if isinstance(entry, Control) and entry.action is Action.REWIND:
            rewind_arrival = arrival
    return replace(log, entries=tuple(entries))
