"""Writes a simulated user's session in the formats that `pace replay` reads."""

from pathlib import Path

import cv2

from pace_core.errors import InputError
from pace_core.files import StrPath, atomic_write
from pace_core.recordings.events import HEADER, format_entry
from pace_core.recordings.recording import RecordingWriter
from pace_core.simulation.user import FrameTruth, SimulatedUser

CODECS = {".avi": "MJPG", ".mp4": "mp4v", ".mkv": "FFV1"}


def write_recording(user: SimulatedUser, directory: StrPath, seconds: float) -> list[FrameTruth]:
    """Record the user's next `seconds` into a new directory, and return each frame's ground truth."""
    with RecordingWriter(directory, user.screen, simulated=True) as recording:
        truths = list(user.generate_truths(seconds))
        for truth in truths:
            recording.add_frame(user.webcam.render(truth.face), truth.t)
            for event in truth.events:
                recording.add_event(event)
    return truths


def write_video(user: SimulatedUser, video: StrPath, events: StrPath, seconds: float) -> list[FrameTruth]:
    """Write a new user's first `seconds` as a video file (.avi, .mp4, or lossless .mkv) and an event
    table, and return each frame's ground truth."""
    codec = CODECS.get(Path(video).suffix.lower())
    if codec is None:
        raise InputError(f"{video}: a simulated video's name must end in one of {', '.join(CODECS)}")
    truths = list(user.generate_truths(seconds))
    if not truths or truths[0].t:
        raise InputError("a video starts at t=0: `user` must be new, and `seconds` at least one frame long")
    with atomic_write(events) as table:
        writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*codec), user.fps, user.webcam.size)
        if not writer.isOpened():
            raise InputError(f"{video} cannot be written")
        table.write(HEADER)
        try:
            for truth in truths:
                writer.write(user.webcam.render(truth.face))
                table.writelines(map(format_entry, truth.events))
        finally:
            writer.release()
    return truths
