"""Writes a trained profile and a simulated face's frames to a directory. It runs on the host, for speed."""

import sys
from pathlib import Path

import numpy as np

from tests.helpers import SCREEN, create_steady_user

SETUP = "guest"
GAZE_POINTS = (400, 300), (1500, 800)
FRAMES_PER_POINT = 4


def write_face_data(directory):
    from pace_core import Engine
    from pace_core.simulation import Face, Webcam

    with Engine(SCREEN, directory / "trained.pace", background=False, setup=SETUP) as engine:
        for simulated in create_steady_user(fps=15, click_interval_s=0.1).frames(25):
            engine.push_frame(simulated.frame, simulated.t)
            for event in simulated.events:
                engine.push_event(event.kind, event.x, event.y, event.t)
    webcam = Webcam(SCREEN)
    frames = [[webcam.render(Face(point)) for _ in range(FRAMES_PER_POINT)] for point in GAZE_POINTS]
    np.save(directory / "frames.npy", frames)


if __name__ == "__main__":
    write_face_data(Path(sys.argv[1]))
