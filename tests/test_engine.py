"""The whole engine, from simulated pixels."""

import math

import cv2
import numpy as np
import pytest

from pace_core import Engine, FeatureEngine, InputError, Layout, LimitError, Reason, Screen
from pace_core.simulation import Face, Head, SimulatedUser, Webcam
from pace_core.vision import encoder
from pace_core.vision.landmarker import Region
from tests.vision.synthetic import FakeEncoder, FakeLandmarker, compute_texture, create_grid

SCREEN = Screen(1920, 1080, size_mm=(531, 299), distance_mm=600)
CENTRE = (960, 540)
GRID = [(x, y) for y in (150, 540, 930) for x in (200, 960, 1720)]
TEXTURED_FRAME = compute_texture(create_grid(320, 200)).astype(np.uint8)


class EngineDriver:
    """Renders faces and pushes them to an engine at 30 fps."""

    def __init__(self, engine, **webcam):
        self.engine, self.webcam, self.t = engine, Webcam(SCREEN, **webcam), 0.0

    def push_faces(self, *faces, frame_count=1):
        for _ in range(frame_count):
            self.t += 1 / 30
            sample = self.engine.push_frame(self.webcam.render(*faces), self.t)
        return sample

    def push_clicks(self, count, **appearance):
        for point in np.random.default_rng(count).random((count, 2)) * (1920, 1080):
            self.push_faces(Face(tuple(point), **appearance), frame_count=8)
            self.engine.push_event("click", *point, self.t)

    def compute_error(self, **appearance):
        samples = [self.push_faces(Face(point, **appearance), frame_count=5) for point in GRID]
        return np.mean([math.dist((s.x, s.y), point) for s, point in zip(samples, GRID, strict=True)])


@pytest.fixture
def untrained():
    with Engine(SCREEN, background=False) as engine:
        yield EngineDriver(engine)


@pytest.fixture(scope="module")
def trained():
    with Engine(SCREEN, background=False) as engine:
        driver = EngineDriver(engine)
        driver.push_clicks(40)
        yield driver


@pytest.fixture
def fake_landmarker(monkeypatch):
    """Replace the networks with fakes that report one face with open eyes at (80, 100)."""
    landmarker, fake_encoder = FakeLandmarker(Region(80 + 100j, 100)), FakeEncoder()
    fake_encoder.output[:, 10:13] = 5, 5, -10  # the lid offsets and the closed logit
    monkeypatch.setattr("pace_core.vision.webcam.MeshLandmarker", lambda: landmarker)
    monkeypatch.setattr(encoder, "EyeEncoder", lambda: fake_encoder)
    return landmarker


def test_invalid_sample_has_a_reason_and_no_position(untrained):
    empty, learning = untrained.push_faces(), untrained.push_faces(Face(CENTRE))
    assert (empty.reason, empty.head) == (Reason.NO_FACE, None)
    assert learning.reason is Reason.LEARNING and learning.head
    for sample in (empty, learning):
        assert not sample.valid and not sample.usable and math.isnan(sample.x + sample.expected_error_px)


@pytest.mark.parametrize("mirrored", [False, True])
def test_ten_clicks_give_a_useful_gaze(mirrored):
    with Engine(SCREEN, background=False) as engine:
        driver = EngineDriver(engine, mirrored=mirrored)
        driver.push_clicks(10)
        assert driver.compute_error() < 150


def test_engine_learns_with_head_motion_and_outliers():
    user, errors = SimulatedUser(SCREEN, seed=3, fps=15, stray=0.2, click_interval_s=0.9), []
    with Engine(SCREEN, background=False) as engine:
        for shot in user.frames(70):
            sample = engine.push_frame(shot.frame, shot.t)
            for event in shot.events:
                engine.push_event(event.kind, event.x, event.y, event.t)
            if sample.usable and shot.t > 55:
                errors.append(math.dist((sample.x, sample.y), shot.gaze))
    assert len(errors) > 180 and np.median(errors) < 100


def test_sample_states_its_error_in_pixels_and_degrees(trained):
    sample = trained.push_faces(Face(CENTRE), frame_count=5)
    assert sample.usable and 0 < sample.expected_error_px < 150 and sample.model_version > 0
    assert sample.expected_error_deg == pytest.approx(sample.expected_error_px / 37.9, rel=0.02)


def test_gaze_is_stable_in_a_fixation_and_follows_a_saccade_at_once(trained):
    trained.push_faces(Face((400, 300)), frame_count=10)
    fixation_samples = [trained.push_faces(Face((400, 300))) for _ in range(20)]
    assert np.std([(sample.x, sample.y) for sample in fixation_samples], axis=0).max() < 12
    assert len({sample.fixation for sample in fixation_samples} - {None}) == 1
    saccade_sample = trained.push_faces(Face((1500, 800)))
    assert math.dist((saccade_sample.x, saccade_sample.y), (1500, 800)) < 120
    assert trained.push_faces(Face((1500, 800)), frame_count=4).fixation > fixation_samples[-1].fixation


def test_blink_is_distinguished_from_a_downward_look(trained):
    trained.push_faces(Face((960, 100)), frame_count=10)
    assert trained.push_faces(Face((960, 100), closure=1)).reason is Reason.BLINK
    assert trained.push_faces(Face((960, 100)), frame_count=6).valid
    assert all(trained.push_faces(Face((960, 1080))).valid for _ in range(10))


@pytest.mark.parametrize("angle", ["yaw", "pitch", "roll"])
def test_head_pose_follows_the_head(untrained, angle):
    poses = [
        untrained.push_faces(Face(CENTRE, Head(**{angle: degrees})), frame_count=4).head
        for degrees in (-12, 12)
    ]
    assert 12 < getattr(poses[1], angle) - getattr(poses[0], angle) < 34


def test_tracker_ignores_a_second_face_even_while_the_user_is_hidden(untrained):
    user, other = Face(CENTRE, Head(x=-110, z=60)), Face(CENTRE, Head(x=130, z=-30), identity=1)
    head_x = untrained.push_faces(user, frame_count=3).head.x
    assert all(abs(untrained.push_faces(user, other).head.x - head_x) < 0.02 for _ in range(50))
    assert untrained.push_faces(other, frame_count=10).reason is Reason.NO_FACE
    assert abs(untrained.push_faces(user, other).head.x - head_x) < 0.02


def test_tracker_recovers_from_a_cut_a_black_frame_and_a_new_frame_size(untrained):
    left = untrained.push_faces(Face(CENTRE, Head(x=-130)), frame_count=40).head.x
    assert untrained.push_faces(Face(CENTRE, Head(x=130))).head.x > left + 0.25
    untrained.webcam.light = 0
    assert untrained.push_faces(Face(CENTRE)).reason is Reason.NO_FACE
    untrained.webcam = Webcam(SCREEN, (1280, 720))
    assert untrained.push_faces(Face(CENTRE)).head.x == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("change", ["light", "glasses", "bump"])
def test_model_adapts_to_a_change_and_to_its_reversal(untrained, change):
    untrained.push_clicks(30)
    untrained.webcam.light = 0.35 if change == "light" else 1
    untrained.webcam.bump = (5, 3) if change == "bump" else (0, 0)
    untrained.push_clicks(6, glasses=change == "glasses")
    assert untrained.compute_error(glasses=change == "glasses") < 100
    untrained.webcam.light, untrained.webcam.bump = 1, (0, 0)
    untrained.push_clicks(4)
    assert untrained.compute_error() < 100


@pytest.mark.parametrize(
    ("convert", "color"),
    [
        (lambda frame: frame[..., ::-1], "rgb"),
        (lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), "bgr"),
        (lambda frame: np.pad(frame, ((0, 0), (0, 7), (0, 0)))[:, :640], "bgr"),
        (lambda frame: frame[::-1].copy()[::-1], "bgr"),
        (lambda frame: np.frombuffer(frame.tobytes(), np.uint8).reshape(frame.shape), "bgr"),
    ],
    ids=["rgb", "grey", "padded rows", "bottom-up rows", "read-only"],
)
def test_equivalent_frame_layouts_give_the_same_gaze(trained, convert, color):
    baseline = trained.push_faces(Face((500, 700)), frame_count=3)
    trained.engine.rewind()
    for _ in range(3):
        sample = trained.engine.push_frame(convert(trained.webcam.render(Face((500, 700)))), trained.t, color)
    assert math.dist((sample.x, sample.y), (baseline.x, baseline.y)) < 60


@pytest.mark.parametrize(
    ("frame", "error", "message"),
    [
        (None, InputError, "NoneType"),
        (np.zeros((480, 640, 3), np.float32), InputError, "float32"),
        (np.zeros((480, 640, 4), np.uint8), InputError, "shape"),
        (np.zeros((0, 640, 3), np.uint8), InputError, "under"),
        (np.zeros((16, 9000), np.uint8), LimitError, "limit"),
    ],
)
def test_invalid_frame_is_named_and_the_next_is_tracked(trained, frame, error, message):
    with pytest.raises(error, match=message):
        trained.engine.push_frame(frame, trained.t)
    assert trained.push_faces(Face(CENTRE)).valid


def test_novel_pose_raises_the_expected_error(trained):
    baseline = trained.push_faces(Face(CENTRE), frame_count=8).expected_error_px
    assert (
        trained.push_faces(Face(CENTRE, Head(x=90, z=120, yaw=20)), frame_count=8).expected_error_px
        > 1.5 * baseline
    )


def test_feature_engine_smooths_and_restarts_after_a_loss_or_rewind():
    layout = Layout(prior=lambda features: features, prior_error=0.01)
    with FeatureEngine(SCREEN, background=False, layout=layout) as engine:
        first, second = engine.push_features([0.5, 0.25], 1.0), engine.push_features([0.51, 0.25], 1.03)
        assert (first.x, first.y, first.expected_error_px) == pytest.approx((960, 270, 22.03), abs=0.01)
        assert first.valid and not first.usable and 962 < second.x < 977
        assert engine.push_features(None, 1.06, Reason.BLINK).reason is Reason.BLINK
        assert engine.push_features([0.5, 0.25], 1.09).x == pytest.approx(960)
        engine.rewind()
        assert engine.push_features([0.5, 0.25], 0.0).fixation == 1
        with pytest.raises(InputError, match="reason"):
            engine.push_features(None, 1.0, Reason.OK)


def test_rewind_discards_the_tracked_face(fake_landmarker):
    with Engine(SCREEN, background=False) as engine:
        assert engine.push_frame(TEXTURED_FRAME, 5).head.x == pytest.approx(80 / 320)
        engine.rewind()
        fake_landmarker.faces = [Region(240 + 100j, 100)]
        assert engine.push_frame(TEXTURED_FRAME, 0).head.x == pytest.approx(240 / 320)


@pytest.mark.parametrize(("options", "expected_fit_count"), [({}, 1), ({"follow": False}, 3)])
def test_follow_false_runs_the_landmarker_on_every_frame(fake_landmarker, options, expected_fit_count):
    with Engine(SCREEN, background=False, **options) as engine:
        for t in (0, 0.03, 0.06):
            engine.push_frame(TEXTURED_FRAME, t)
    assert fake_landmarker.calls.count("landmarker") == expected_fit_count


@pytest.mark.parametrize(
    ("preset", "expected_column_count"), [("default", 2716), ("paper", 12), ("naive", 12)]
)
def test_preset_selects_the_webcam_features(fake_landmarker, monkeypatch, preset, expected_column_count):
    feature_shapes = []
    monkeypatch.setattr(
        "pace_core.engine.Calibrator.push_observation",
        lambda self, observation, features, t: feature_shapes.append(features.shape),
    )
    with Engine(SCREEN, preset=preset, background=False) as engine:
        engine.push_frame(TEXTURED_FRAME, 0)
    assert feature_shapes == [(expected_column_count,)]


def test_unknown_landmarks_option_is_rejected():
    with pytest.raises(InputError, match="unknown landmarks 'dlib68'"):
        Engine(SCREEN, background=False, landmarks="dlib68")


@pytest.mark.parametrize(("options", "luma_weight"), [({}, 0.114), ({"color": "rgb"}, 0.299)])
def test_face_brightness_is_the_bt601_luma_in_the_given_color_order(fake_landmarker, options, luma_weight):
    with Engine(SCREEN, background=False) as engine:
        engine.push_frame(np.full((200, 320, 3), (200, 0, 0), np.uint8), 0, **options)
        assert engine.face_brightness == pytest.approx(200 * luma_weight, abs=1)


@pytest.mark.parametrize("invalid_time", [0.5, math.nan])
def test_frame_with_an_invalid_time_does_not_reach_the_landmarker(fake_landmarker, invalid_time):
    with Engine(SCREEN, background=False, follow=False) as engine:
        engine.push_frame(TEXTURED_FRAME, 1)
        fake_landmarker.calls.clear()
        with pytest.raises(InputError, match="time"):
            engine.push_frame(TEXTURED_FRAME, invalid_time)
    assert fake_landmarker.calls == []
