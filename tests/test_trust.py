"""`usable`, `unusable_reason` and `expected_error_px` under faults, from simulated pixels."""

import math
import shutil
from functools import cache, partial
from itertools import count

import cv2
import numpy as np
import pytest

from pace_core import Engine, Reason, Screen
from pace_core.learning.default import training_set
from pace_core.profiles import summarise_profile
from pace_core.profiles.store import Profile
from pace_core.simulation import Face, Head, SimulatedUser, Webcam

pytestmark = pytest.mark.slow

SCREEN = Screen(1920, 1080)
FPS, CLIP_FRAMES = 10, 5
OWNER, GUEST = 0, 1  # identities
TEST_INDICES, TRAINING_INDICES = range(4), range(4, 44)  # of POINTS and HEADS
POINTS = np.random.default_rng(0).uniform(0.03, 0.97, (44, 2)) * (1920, 1080)
POINTS[TEST_INDICES] = (400, 250), (1500, 850), (1500, 250), (400, 850)
HEADS = np.random.default_rng(1).normal(0, (3, 2, 1, 10, 5, 10), (44, 6))
MAX_ERROR_PX = 80

mirror_frame = partial(cv2.flip, flipCode=1)


def warp_frame(frame, angle_deg=0, scale=1):
    matrix = cv2.getRotationMatrix2D((320, 240), angle_deg, scale)
    return cv2.warpAffine(frame, matrix, (640, 480), borderMode=cv2.BORDER_REPLICATE)


zoom_frame = partial(warp_frame, scale=1.5)


@pytest.fixture(scope="module")
def render_frames():
    """Return a cached function that renders one still twice, with different sensor noise."""
    create_webcam = cache(lambda noise: Webcam(SCREEN, noise=noise))

    @cache
    def render_pair(index, identity, noise):
        face = Face(tuple(POINTS[index]), Head(*HEADS[index]), identity=identity)
        return [create_webcam(noise).render(face) for _ in range(2)]

    yield render_pair
    render_pair.cache_clear()


class EngineDriver:
    """Plays stills as clips. `view` holds the keyword arguments of `play_clip`."""

    def __init__(self, profile_path, render_frames):
        self.profile_path, self._render_frames, self._frame_indices = profile_path, render_frames, count()
        self.engine = Engine(SCREEN, profile_path, background=False)

    def restart_engine(self):
        self.engine.close()
        self.engine = Engine(SCREEN, self.profile_path, background=False)

    def play_clip(self, index, identity=OWNER, transform=np.asarray, noise=2):
        frames = [transform(frame) for frame in self._render_frames(index, identity, noise)]
        for frame_index in range(CLIP_FRAMES):
            sample = self.engine.push_frame(frames[frame_index % 2], next(self._frame_indices) / FPS)
        return sample

    def push_clicks(self, click_count, **view):
        for index in TRAINING_INDICES[:click_count]:
            self.engine.push_event("click", *POINTS[index], self.play_clip(index, **view).t)

    def collect_samples(self, **view):
        return [self.play_clip(index, **view) for index in TEST_INDICES]

    def assert_usable(self, **view):
        samples = self.collect_samples(**view)
        assert {sample.effective_reason for sample in samples} == {Reason.OK}
        errors = [math.dist((s.x, s.y), POINTS[i]) for i, s in zip(TEST_INDICES, samples, strict=True)]
        assert np.mean(errors) < MAX_ERROR_PX

    def assert_unusable(self, reason, baseline_px, **view):
        samples = self.collect_samples(**view)
        assert {(s.valid, s.usable, s.unusable_reason) for s in samples} == {(True, False, reason)}
        assert min(sample.expected_error_px for sample in samples) > 2 * baseline_px


@pytest.fixture(scope="module")
def trained_profile(tmp_path_factory, render_frames):
    driver = EngineDriver(tmp_path_factory.mktemp("trust") / "owner.pace", render_frames)
    with driver.engine:
        driver.push_clicks(len(TRAINING_INDICES))
    return driver.profile_path


@pytest.fixture
def driver(trained_profile, render_frames, tmp_path):
    driver = EngineDriver(shutil.copy(trained_profile, tmp_path), render_frames)
    yield driver
    driver.engine.close()


@pytest.fixture(scope="module")
def shared_driver(trained_profile, render_frames, tmp_path_factory):
    """A driver for the tests that push no events."""
    driver = EngineDriver(shutil.copy(trained_profile, tmp_path_factory.mktemp("shared")), render_frames)
    with driver.engine:
        yield driver


@pytest.fixture(scope="module")
def baseline_px(shared_driver):
    """The mean expected error with no fault."""
    return np.mean([sample.expected_error_px for sample in shared_driver.collect_samples()])


def cover_eyes(frame):
    return cv2.rectangle(frame.copy(), (250, 195), (390, 250), (130, 130, 130), cv2.FILLED)


@pytest.mark.parametrize(
    ("view", "reason"),
    [
        *(pytest.param({"identity": i}, Reason.UNFAMILIAR_APPEARANCE, id=f"stranger-{i}") for i in (1, 2, 3)),
        pytest.param({"transform": mirror_frame}, Reason.UNFAMILIAR_APPEARANCE, id="mirrored"),
        pytest.param({"transform": zoom_frame}, Reason.UNFAMILIAR_POSE, id="zoomed"),
        pytest.param({"transform": partial(warp_frame, angle_deg=20)}, Reason.UNFAMILIAR_POSE, id="tilted"),
        pytest.param({"transform": partial(cv2.convertScaleAbs, alpha=0.12)}, Reason.TOO_DARK, id="dark"),
        pytest.param({"transform": partial(cv2.convertScaleAbs, alpha=2.5)}, Reason.TOO_BRIGHT, id="bright"),
        pytest.param({"transform": cover_eyes}, Reason.EYES_HIDDEN, id="covered-eyes"),
    ],
)
def test_fault_is_reported_until_it_is_removed(shared_driver, baseline_px, view, reason):
    shared_driver.assert_unusable(reason, baseline_px, **view)
    shared_driver.assert_usable()


def test_noisy_camera_stays_usable(shared_driver):
    shared_driver.assert_usable(noise=6)


def test_owner_is_usable_at_once_after_a_guest_and_after_a_restart(driver):
    driver.push_clicks(12, identity=GUEST)
    driver.assert_usable()
    driver.restart_engine()
    driver.assert_usable()


def test_guest_who_ignores_the_targets_does_not_degrade_the_owner(driver):
    def compute_gaze():
        return np.array([(sample.x, sample.y) for sample in driver.collect_samples()])

    before = compute_gaze()
    for index, point in zip(TRAINING_INDICES, POINTS[::-1], strict=False):
        driver.engine.push_event("target", *point, driver.play_clip(index, identity=GUEST).t)
    assert np.linalg.norm(compute_gaze() - before, axis=1).mean() < 15


def test_guest_examples_expire_from_the_profile_file(driver, monkeypatch):
    def load_serials():
        driver.engine.close()
        with Profile(driver.profile_path) as profile:
            serials = {example.serial for example in profile.load_examples("mesh", "")}
        driver.restart_engine()
        return serials

    monkeypatch.setattr(training_set, "MIN_ABSENCE", 6)
    monkeypatch.setattr(training_set, "ABSENCE_PER_EXAMPLE", 1)
    owner_serials = load_serials()
    driver.push_clicks(4, identity=GUEST)
    guest_serials = load_serials() - owner_serials
    assert len(guest_serials) == 4
    for index in TRAINING_INDICES[:8]:  # volatile events neither cause nor prevent the expiry
        driver.engine.push_event("target", *POINTS[index], driver.play_clip(index).t, volatile=True)
    assert summarise_profile(driver.profile_path).events == len(owner_serials | guest_serials)
    driver.push_clicks(8)
    serials = load_serials()
    assert serials > owner_serials and serials.isdisjoint(guest_serials)


def test_clicks_confirm_a_mirrored_view_and_the_original_stays_usable(driver):
    driver.push_clicks(10, transform=mirror_frame)
    driver.assert_usable(transform=mirror_frame)
    driver.assert_usable()


def test_dwell_clicks_do_not_validate_a_zoomed_view(driver, baseline_px):
    for index in TRAINING_INDICES[:15]:
        sample = driver.play_clip(index, transform=zoom_frame)
        driver.engine.push_event("click", sample.x + 2, sample.y - 2, sample.t)
    assert driver.engine.status().events_used <= len(TRAINING_INDICES) + 2
    driver.assert_unusable(Reason.UNFAMILIAR_POSE, baseline_px, transform=zoom_frame)


def test_ordinary_use_stays_usable_and_every_click_is_learned(driver):
    samples, status = [], driver.engine.status
    for shot in SimulatedUser(SCREEN, seed=1, fps=FPS).frames(15):
        samples.append(driver.engine.push_frame(shot.frame, shot.t))
        for event in shot.events:
            driver.engine.push_event(event.kind, event.x, event.y, event.t)
    assert np.mean([sample.usable for sample in samples if sample.valid]) >= 0.95
    learned_count = status().events_used - len(TRAINING_INDICES)
    assert learned_count == status().events_seen - status().events_without_gaze >= 8
