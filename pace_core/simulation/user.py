"""A simulated user in front of a simulated webcam."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from pace_core.errors import InputError
from pace_core.samples import Event, EventKind
from pace_core.screen import Screen
from pace_core.simulation.behaviour import BlinkSchedule, HeadMotion, generate_segments
from pace_core.simulation.face import Face, Head
from pace_core.simulation.webcam import Webcam

MIN_BLINK_CLOSURE = 0.5  # from this closure on, the eyelid covers the pupil


@dataclass(frozen=True, slots=True)
class FrameTruth:
    """The ground truth of one frame. `events` occurred since the previous frame: push them after this one."""

    t: float
    face: Face
    saccade: bool
    events: tuple[Event, ...]

    @property
    def gaze(self) -> tuple[float, float]:
        return self.face.gaze

    @property
    def blink(self) -> bool:
        return self.face.closure >= MIN_BLINK_CLOSURE


@dataclass(frozen=True, slots=True)
class RenderedFrame(FrameTruth):
    """The ground truth with its rendered BGR `frame`, (height, width, 3) uint8."""

    frame: np.ndarray


class SimulatedUser:
    """Generates gaze, blinks, head motion and clicks. The same arguments give the same frames.

    `head_motion` scales the head's movement: 0 is none, 1 is natural. `stray` is the fraction of clicks
    that are unrelated to the gaze. The intervals are means, and `math.inf` means never; clicks are at least
    about 0.8 s apart. `identity`, `glasses` and the attributes of `webcam` may be changed between frames.
    """

    def __init__(
        self,
        screen: Screen,
        seed: int = 0,
        size: tuple[int, int] = (640, 480),
        fps: float = 30,
        *,
        head_motion: float = 1.0,
        stray: float = 0.1,
        click_interval_s: float = 1.2,
        blink_interval_s: float = 4.0,
        identity: int = 0,
        glasses: bool = False,
        mirrored: bool = False,
        noise: float = 2.0,
    ) -> None:
        if not (0 < fps < math.inf and click_interval_s > 0 and blink_interval_s > 0):
            values = f"{fps}, {click_interval_s} and {blink_interval_s}"
            raise InputError(f"fps, click_interval_s and blink_interval_s must be positive, not {values}")
        if not 0 <= stray <= 1:
            raise InputError(f"stray must be a fraction from 0 to 1, not {stray}")
        self.webcam = Webcam(screen, size, seed=seed, noise=noise, mirrored=mirrored)
        self.screen, self.fps, self.identity, self.glasses = screen, fps, identity, glasses
        gaze_rng, blink_rng, head_rng = np.random.default_rng(seed).spawn(3)
        self._segments = generate_segments(gaze_rng, click_interval_s, stray)
        self._blinks, self._head_motion = BlinkSchedule(blink_rng, blink_interval_s), HeadMotion(head_rng)
        self._truths = self._generate_truths(head_motion)

    def frames(self, seconds: float = math.inf) -> Iterator[RenderedFrame]:
        """Yield the next `seconds` of video. Time starts at 0, and each call continues from the last."""
        for truth in self.generate_truths(seconds):
            yield RenderedFrame(
                truth.t, truth.face, truth.saccade, truth.events, self.webcam.render(truth.face)
            )

    def generate_truths(self, seconds: float = math.inf) -> Iterator[FrameTruth]:
        """Like `frames`, without rendering; `webcam.render(truth.face)` gives the frame."""
        return islice(self._truths, None if seconds == math.inf else max(0, round(seconds * self.fps)))

    def _generate_truths(self, head_scale: float) -> Iterator[FrameTruth]:
        segment = next(self._segments)
        pending_clicks = [segment.click]
        for frame_index in count():
            t = frame_index / self.fps
            while t > segment.end:
                segment = next(self._segments)
                pending_clicks.append(segment.click)
            events = tuple(
                Event(EventKind.CLICK, *self.screen.to_pixels(*point.tolist()), click_t)
                for click_t, point in filter(None, pending_clicks)
                if click_t <= t
            )
            pending_clicks = [click for click in pending_clicks if click and click[0] > t]
            pose = head_scale * self._head_motion.compute_pose(t, segment.compute_head_point(t))
            gaze = self.screen.to_pixels(*segment.compute_gaze(t).tolist())
            closure = self._blinks.compute_closure(t)
            face = Face(gaze, Head(*pose.tolist()), closure, self.identity, self.glasses)
            yield FrameTruth(t, face, t < segment.saccade_end, events)
