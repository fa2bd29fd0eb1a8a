"""Synthetic gaze with known fixations, blinks and data loss."""

import numpy as np

from pace_core import Event, EventKind, Reason, Sample, Screen
from pace_core.recordings.gaze_file import Gaze
from pace_core.recordings.recording import RecordingWriter

SCREEN = Screen(1920, 1080, (1000, 0), (527, 296), 600)
POINTS = [(1300, 200), (2500, 300), (1900, 900), (1200, 800)] * 6
MARKER = '=1+1 </td><script>document.title="$run^$"</script>\t"'


def create_gaze(t, x, y=100, **fields):
    """Return a Gaze from values that broadcast to shape (n,). NaN in `x` marks lost gaze."""
    t, x, y = np.broadcast_arrays(np.array(t, float), np.array(x, float), np.array(y, float))
    fields.setdefault("reason", np.where(np.isnan(x), "lost", "ok").astype(object))
    return Gaze(t, x, np.where(np.isnan(x), np.nan, y), **fields)


def generate_samples():
    """At 50 Hz from 100 s: 3 s of learning, then for each point a fixation of 0.9 s and a blink of 0.1 s."""
    noise = np.random.default_rng(0).normal(0, 5, (len(POINTS), 50, 2))
    for n in range(150):
        yield Sample(100 + n / 50, Reason.LEARNING)
    for fixation, point in enumerate(POINTS):
        for n in range(50):
            t, (x, y) = 103 + fixation + n / 50, point + noise[fixation, n]
            yield Sample(t, Reason.OK, x, y, True, 40, 1, fixation) if n < 45 else Sample(t, Reason.BLINK)


def write_recording(directory):
    with RecordingWriter(directory, SCREEN, simulated=True) as writer:
        for sample in generate_samples():
            writer.add_sample(sample)
        writer.add_event(Event(EventKind.CLICK, 1300, 200, 103.5))
        writer.add_marker(MARKER, 104)
    return directory


def write_plain_gaze(path, offset=(0, 0), time_scale=1):
    """Write the samples as a `t,x,y` table."""
    rows = (f"{s.t * time_scale},{s.x + offset[0]},{s.y + offset[1]}\n" for s in generate_samples())
    path.write_text("t,x,y\n" + "".join(rows))
    return path


def write_participant(directory, time_scale=1, delimiter=","):
    """Ten events, 4 s apart. The gaze is 20 px from an event's point from 1.2 s to 0.1 s before it, and
    500 px away otherwise. The first event is a key without that fixation; the last has no gaze."""
    directory.mkdir(parents=True)
    times, event_times = np.arange(4000) / 100 + 0.001, 4 * np.arange(10) + 3.5
    relative_times = times % 4 - 3.5
    xs = np.where((relative_times > -1.2) & (relative_times < -0.1) & (times > 4), 320, 800)
    gaze = [
        f"{t * time_scale:.3f}," + (f"{x},400" if t < 36 else ",") for t, x in zip(times, xs, strict=True)
    ]
    events = [f"{t * time_scale},{'click' if t > 4 else 'key'},300,400" for t in event_times]
    (directory / "gaze.csv").write_text("\n".join(["t,x,y", *gaze]).replace(",", delimiter))
    (directory / "events.csv").write_text("\n".join(["t,kind,x,y", *events]).replace(",", delimiter))
    (directory / "meta.json").write_text('{"screen_px": [1600, 1200]}')
    return directory
