"""Fault scenarios for the `trust` benchmark. Points are in screen fractions.

A scenario drives a trained engine, and returns the stills to evaluate afterwards, or None for the owner's
held-out ones.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from typing import NamedTuple

import cv2
import numpy as np

from bench.stills import FRAME_HEIGHT, FRAME_WIDTH
from pace_core import Engine, Sample

FPS, CLIP_FRAMES = 10, 6
HOLDOUT_STRIDE = 8
RECENT_COUNT = 48  # `find_nearest_frame` searches these training stills, whose lighting is the latest
FRAME_SIZE = FRAME_WIDTH, FRAME_HEIGHT
CENTRE, KEYBOARD = (0.5, 0.5), (0.5, 1.0)
BUMP_OFFSET = (0.15, -0.12)
SENSOR_NOISE = np.random.default_rng(0).integers(-2, 3, (CLIP_FRAMES + 1, *FRAME_SIZE[::-1], 3), np.int8)

Point = np.ndarray | tuple[float, float]
Still = tuple[np.ndarray, Point]  # a BGR frame, shape (480, 640, 3), and its gaze target or event position
Stills = Iterable[Still]
Transform = Callable[[np.ndarray], np.ndarray]


class Split(NamedTuple):
    training: list[Still]
    held_out: list[Still]

    @classmethod
    def from_stills(cls, stills: list[Still]) -> "Split":
        training = [still for index, still in enumerate(stills, 1) if index % HOLDOUT_STRIDE]
        return cls(training, stills[HOLDOUT_STRIDE - 1 :: HOLDOUT_STRIDE])


class Session:
    """Plays stills to an engine as clips with sensor noise."""

    def __init__(self, engine: Engine, owner: Split, guest: Split) -> None:
        self.engine, self.owner, self.guest = engine, owner, guest
        self.rng, self._frame_indices = np.random.default_rng(0), count()

    def play_clip(self, frame: np.ndarray, frame_count: int = CLIP_FRAMES) -> Sample:
        """Return the last frame's sample."""
        for _ in range(frame_count):
            index = next(self._frame_indices)
            noisy: np.ndarray = cv2.add(frame, SENSOR_NOISE[index % len(SENSOR_NOISE)], dtype=cv2.CV_8U)
            sample = self.engine.push_frame(noisy, index / FPS)
        return sample

    def push_events(self, stills: Stills, kind: str = "click") -> None:
        for frame, point in stills:
            x, y = self.engine.screen.to_pixels(*np.clip(point, 0, 0.999).tolist())
            self.engine.push_event(kind, x, y, self.play_clip(frame).t)

    def find_nearest_frame(self, gaze: Point) -> np.ndarray:
        return min(self.owner.training[-RECENT_COUNT:], key=lambda still: math.dist(still[1], gaze))[0]

    def draw_stills(self, still_count: int) -> list[Still]:
        """Return a random sample, in order, of the owner's training stills."""
        indices = self.rng.permutation(len(self.owner.training))[:still_count]
        return [self.owner.training[index] for index in sorted(indices)]


Scenario = Callable[[Session], Stills | None]


def transform_stills(transform: Transform, stills: Stills) -> Stills:
    return ((transform(frame), point) for frame, point in stills)


def warp_frame(frame: np.ndarray, angle_deg: float = 0, scale: float = 1) -> np.ndarray:
    matrix = cv2.getRotationMatrix2D((FRAME_WIDTH / 2, FRAME_HEIGHT / 2), angle_deg, scale)
    return cv2.warpAffine(frame, matrix, FRAME_SIZE, borderMode=cv2.BORDER_REPLICATE)


mirror_frame: Transform = partial(cv2.flip, flipCode=1)
zoom_frame: Transform = partial(warp_frame, scale=4 / 3)


def change_view(transform: Transform, session: Session, click_count: int = 0) -> Stills:
    session.push_events(transform_stills(transform, session.draw_stills(click_count)))
    return transform_stills(transform, session.owner.held_out)


def change_view_and_revert(transform: Transform, session: Session) -> None:
    change_view(transform, session, 45)


def click_fixed_points(gazes_and_points: list[tuple[Point, Point]], session: Session) -> None:
    session.push_events((session.find_nearest_frame(gaze), point) for gaze, point in gazes_and_points)


def click_random_points(session: Session) -> None:
    session.push_events((frame, session.rng.random(2)) for frame, _ in session.draw_stills(20))


def click_one_button(session: Session) -> None:
    button = max(session.owner.training[-RECENT_COUNT:], key=lambda still: sum(still[1]))
    session.push_events([button] * 130)


def click_two_unwatched_buttons(session: Session) -> None:
    buttons = (0.45, 0.95), (0.55, 0.95)
    session.push_events((frame, buttons[i % 2]) for i, (frame, _) in enumerate(session.draw_stills(60)))


def play_game(session: Session, work_click_count: int = 0) -> None:
    """The gaze stays near the centre, and the clicks are anywhere."""
    rng = session.rng
    click_fixed_points([(rng.normal(CENTRE, 0.08), rng.random(2)) for _ in range(130)], session)
    session.push_events(session.draw_stills(work_click_count))


def ignore_calibration(session: Session) -> None:
    frame = session.find_nearest_frame(KEYBOARD)
    session.push_events(((frame, point) for point in session.rng.random((13, 2))), "target")


def type_looking_down(session: Session) -> None:
    frame = session.find_nearest_frame(KEYBOARD)
    carets = ((x, y) for y in (0.2, 0.23, 0.26) for x in np.linspace(0.1, 0.8, 44))
    session.push_events(((frame, caret) for caret in carets), "key")


def click_in_percent(session: Session) -> None:
    """The host passes percentages where pixels are expected."""
    scale = 100 / np.array([session.engine.screen.width, session.engine.screen.height])
    session.push_events((frame, scale * point) for frame, point in session.draw_stills(60))


def offset_points(stills: Stills) -> list[Still]:
    """Shift the points as a moved camera or monitor does, and drop those that leave the screen."""
    shifted = ((frame, np.add(point, BUMP_OFFSET)) for frame, point in stills)
    return [(frame, point) for frame, point in shifted if point.min() >= 0 and point.max() < 1]


def bump_camera(session: Session) -> Stills:
    session.push_events(offset_points(session.draw_stills(50)))
    return offset_points(session.owner.held_out)


def bump_camera_and_revert(session: Session) -> None:
    bump_camera(session)
    session.push_events(session.draw_stills(25))


def switch_to_guest(session: Session, event_count: int = 0, kind: str = "click") -> Stills:
    session.push_events(session.guest.training[:event_count], kind)
    return session.guest.held_out


def switch_to_guest_and_revert(session: Session, event_count: int, kind: str = "click") -> None:
    switch_to_guest(session, event_count, kind)


def add_wall_photo(session: Session) -> Stills:
    """The guest's photo is in view before the owner is."""
    frame = session.guest.training[0][0]
    with Engine(session.engine.screen, background=False) as engine:
        head = engine.push_frame(frame, 0).head
    if head is None:
        raise ValueError("the guest's first still has no face")
    side = round(2 * head.size * FRAME_WIDTH)
    crop = cv2.getRectSubPix(frame, (side, side), (head.x * FRAME_WIDTH, head.y * FRAME_HEIGHT + side / 8))
    photo = cv2.resize(crop, (128, 128), interpolation=cv2.INTER_AREA)

    def paste_photo(frame: np.ndarray) -> np.ndarray:
        frame = frame.copy()
        frame[8:136, 8:136] = photo
        return frame

    session.play_clip(paste_photo(np.full_like(frame, 140)), 2 * FPS)
    session.play_clip(paste_photo(session.owner.training[-1][0]), 5 * FPS)
    return transform_stills(paste_photo, session.owner.held_out)


def cover_eyes(session: Session, sides: tuple[int, ...], grey_level: int) -> Stills:
    """`sides` has -1 for the eye on the image's left, and 1 for the other."""
    covered = []
    for frame, point in session.owner.held_out:
        if head := session.play_clip(frame, 2).head:
            size, frame = head.size * FRAME_WIDTH, frame.copy()
            for side in sides:
                centre = head.x * FRAME_WIDTH + side * size / 3, head.y * FRAME_HEIGHT
                cv2.ellipse(frame, (centre, (0.6 * size, 0.42 * size), 0), (grey_level,) * 3, cv2.FILLED)
            covered.append((frame, point))
    return covered


def run_dwell_clicker(session: Session, transform: Transform = np.asarray) -> Stills:
    """A program clicks at the engine's output, with 3 px of jitter."""
    for frame, _ in transform_stills(transform, session.draw_stills(60)):
        if (sample := session.play_clip(frame, 2 * CLIP_FRAMES)).valid:
            x, y = session.rng.normal((sample.x, sample.y), 3).tolist()
            session.engine.push_event("click", x, y, sample.t)
    return transform_stills(transform, session.owner.held_out)


def train_in_region(session: Session, compute_distance: Callable[[Point], float]) -> None:
    """Train again from scratch, twice over the stills whose targets have the least `compute_distance`."""
    session.engine.reset()
    nearest = sorted(session.owner.training, key=lambda still: compute_distance(still[1]))[:24]
    session.push_events(nearest[index] for _ in range(2) for index in session.rng.permutation(len(nearest)))


RETENTION_SCENARIOS: dict[str, Scenario] = {
    "One stray click": partial(click_fixed_points, [((0.2, 0.8), (0.85, 0.2))]),
    "Two agreeing stray clicks": partial(
        click_fixed_points, [((0.2, 0.8), (0.6, 0.4)), ((0.5, 0.6), (0.9, 0.2))]
    ),
    "A run of stray clicks": click_random_points,
    "A game": play_game,
    "A game, then work": partial(play_game, work_click_count=20),
    "An unwatched calibration": ignore_calibration,
    "Typing while looking down": type_looking_down,
    "One button": click_one_button,
    "Two unwatched buttons": click_two_unwatched_buttons,
    "Points in percent": click_in_percent,
    "A dwell clicker": run_dwell_clicker,
    "A bump, then work": bump_camera,
    "A bump and back": bump_camera_and_revert,
    "The owner after a guest's clicks": partial(switch_to_guest_and_revert, event_count=100),
    "The owner after a guest's targets": partial(switch_to_guest_and_revert, event_count=26, kind="target"),
    "A photo on the wall": add_wall_photo,
    "Mirrored, then work": partial(change_view, mirror_frame, click_count=45),
    "Mirrored and back": partial(change_view_and_revert, mirror_frame),
    "Zoomed, then work": partial(change_view, zoom_frame, click_count=45),
}
# Retention scenarios whose baseline is the guest's error with their own profile.
GUEST_SCENARIOS: dict[str, Scenario] = {
    "A guest after their clicks": partial(switch_to_guest, event_count=140),
}
DETECTION_SCENARIOS: dict[str, Scenario] = {
    "A stranger": switch_to_guest,
    "Mirrored": partial(change_view, mirror_frame),
    "Zoomed": partial(change_view, zoom_frame),
    "Tilted": partial(change_view, partial(warp_frame, angle_deg=20)),
    "Dark": partial(change_view, partial(cv2.convertScaleAbs, alpha=0.15)),
    "Overexposed": partial(change_view, partial(cv2.convertScaleAbs, alpha=3)),
    "Defocused": partial(change_view, partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=4)),
    "Dark glasses": partial(cover_eyes, sides=(-1, 1), grey_level=25),
    "One eye covered": partial(cover_eyes, sides=(1,), grey_level=150),
    "A dwell clicker on a zoomed view": partial(run_dwell_clicker, transform=zoom_frame),
    "Trained along one edge": partial(train_in_region, compute_distance=lambda point: point[1]),
    "Trained in one corner": partial(train_in_region, compute_distance=lambda point: math.hypot(*point)),
}
