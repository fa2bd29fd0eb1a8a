"""The checks of `pace doctor`: everything that the daemon needs, with a remedy for each failure."""

import os
import statistics
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pace_core import profiles
from pace_core.camera.devices import list_cameras
from pace_core.camera.sources import open_source
from pace_core.desktop.listener import OK, InputListener
from pace_core.desktop.monitors import find_monitors, format_monitors
from pace_core.engine import Engine
from pace_core.errors import InputError, PaceError
from pace_core.jpeg import to_pixels
from pace_core.limits import MAX_FACE_BRIGHTNESS, MIN_FACE_BRIGHTNESS, MIN_FACE_MARGIN
from pace_core.profiles.paths import resolve_profile_path
from pace_core.screen import Screen

# Automatic exposure converges in about a second, and another half second suffices to detect a face.
WARM_UP_FRAME_COUNT, CHECKED_FRAME_COUNT = 30, 15
MIN_FPS = 10.0
# Between the outer eye corners. Below this, an iris is less than 8 px wide.
MIN_EYE_SPAN_PX = 60


@dataclass(frozen=True, slots=True)
class Check:
    """The field names are JSON keys. `cure` is the remedy, and is empty if the check passed."""

    name: str
    ok: bool
    finding: str
    cure: str = ""


def run_checks(source: str, profile: str) -> Iterator[Check]:
    cameras = ", ".join(f"{path} ({name})" for path, name in list_cameras().items())
    yield Check("cameras", True, cameras or "none listed by the system")
    try:
        frames = _capture_frames(source)
    except PaceError as error:
        remedy = "select a working camera with --source; pace pause releases the daemon's"
        yield Check("camera", False, str(error), remedy)
    else:
        yield from _check_frames(frames)
    monitors = format_monitors(find_monitors())
    yield _create_check("monitors", monitors or "none found", {"give pace run --screen WxH": not monitors})
    yield from _check_input()
    yield from _check_profile(profile)


def _create_check(name: str, finding: str, remedies: dict[str, bool]) -> Check:
    """The check fails with the first of `remedies` whose condition is true."""
    remedy = next((text for text, applies in remedies.items() if applies), "")
    return Check(name, not remedy, finding, remedy)


def _capture_frames(source_name: str) -> list[tuple[np.ndarray, float]]:
    source, frames = open_source(source_name, loop=True, is_webcam=True, is_shared=True), []
    with closing(source.grab_frames()) as grabbed:
        end = WARM_UP_FRAME_COUNT + CHECKED_FRAME_COUNT
        for t, decode in islice(filter(None, grabbed), WARM_UP_FRAME_COUNT, end):
            with suppress(InputError):  # a damaged frame
                if (frame := decode()) is not None:
                    frames.append((to_pixels(frame), t))
    if not frames:
        raise PaceError(f"{source.name} delivers no image")
    return frames


def _check_frames(frames: list[tuple[np.ndarray, float]]) -> Iterator[Check]:
    with Engine(Screen(1920, 1080), background=False) as engine:
        faces = [
            (head, engine.face_brightness) for frame in frames if (head := engine.push_frame(*frame).head)
        ]
    width, duration_s = frames[-1][0].shape[1], frames[-1][1] - frames[0][1]
    fps = (len(frames) - 1) / duration_s if duration_s > 0 else 0.0
    remedy = "add light, as cameras slow down in the dark, and use a USB port with no hub"
    yield _create_check("camera", f"{width} px wide at {fps:.0f} fps", {remedy: round(fps) < MIN_FPS})
    level = statistics.median(brightness for _, brightness in faces) if faces else frames[-1][0].mean()
    remedies = {
        "open the shutter, and put a lamp or window in front of you, not behind": level < MIN_FACE_BRIGHTNESS,
        "turn the light down, or away from your face": level > MAX_FACE_BRIGHTNESS,
    }
    region = "around the eyes" if faces else "over the image"
    yield _create_check("light", f"{level:.0f} of 255 {region}", remedies)
    if len(faces) < len(frames) / 2:
        finding = f"in {len(faces)} of {len(frames)} frames"
        yield Check("face", False, finding, "sit facing the camera, eyes uncovered")
        return
    head = faces[-1][0]
    remedies = {
        "sit closer, or give pace run a larger --camera-size": head.size * width < MIN_EYE_SPAN_PX,
        "point the camera at your eyes": max(abs(head.x - 0.5), abs(head.y - 0.5)) > 0.5 - MIN_FACE_MARGIN,
    }
    finding = f"{head.size * width:.0f} px across the eyes, at {head.x:.0%} and {head.y:.0%} of the image"
    yield _create_check("face", finding, remedies)


def _check_input() -> Iterator[Check]:
    with InputListener(lambda event: None) as listener:
        mouse, caret = listener.mouse, listener.caret
    remedy = "run PACE inside an X11 desktop, or have applications push events (pace event, pace calibrate)"
    yield _create_check("input", "the mouse listener works" if mouse == OK else mouse, {remedy: mouse != OK})
    remedy = "install at-spi2-core, and run PACE inside the desktop's session; clicks alone suffice to learn"
    finding = "the accessibility bus responds" if caret == OK else caret
    yield _create_check("caret", finding, {remedy: caret != OK})


def _check_profile(profile: str) -> Iterator[Check]:
    path = resolve_profile_path(profile)
    directory = next(parent for parent in path.absolute().parents if parent.exists())
    if not os.access(directory, os.W_OK | os.X_OK) or (path.exists() and not os.access(path, os.W_OK)):
        yield Check("permissions", False, f"{path} is not writable", "change its owner, or the --profile")
    elif path.exists() and path.stat().st_mode & 0o077:
        yield Check("permissions", False, f"other users can open {path}", "run chmod 600 on it")
    else:
        yield Check("permissions", True, f"{path} is writable only by you")
    try:
        event_count = profiles.summarise_profile(profile).events if path.exists() else 0
        yield Check("profile", True, f"{event_count} events stored")
    except PaceError as error:
        yield Check("profile", False, str(error), "resolve that cause, or choose another --profile")
