"""The mesh against dlib's landmarks, under the default preset: the error on stills, and CPU per frame."""

from collections.abc import Callable
from importlib.util import find_spec
from itertools import count
from statistics import fmean

from bench.protocol import ERROR_UNIT, UNSCORED_COUNT, score
from bench.report import Options, Row
from bench.stills import people
from bench.timing import interleaved
from pace_core import Engine, Screen
from pace_core.simulation import SimulatedUser
from pace_core.vision.dlib_landmarks import SYSTEM_MODEL_PATH

SCREEN = Screen(1920, 1080)
FPS = 30


def run(options: Options) -> list[Row]:
    names = ["mesh", "dlib"] if find_spec("dlib") and SYSTEM_MODEL_PATH.exists() else ["mesh"]
    persons = [person.truncate(UNSCORED_COUNT + 1) if options.quick else person for person in people(options)]
    errors = {}
    for name in names:
        by_person = {
            f"Error for {person.name}": score(person, landmarks=name).mean_error for person in persons
        }
        errors[name] = {"Error": fmean(by_person.values()), **by_person}
    rows = [
        Row(measure, ERROR_UNIT, error, "dlib", errors.get("dlib", {}).get(measure), options.data is None)
        for measure, error in errors["mesh"].items()
    ]
    ms = _measure_frame_ms(names, 1 if options.quick else 8)
    return [
        *rows,
        Row("Frame at 480p, untrained", "CPU ms", ms["mesh"], "dlib", ms.get("dlib"), simulated=True),
    ]


def _measure_frame_ms(names: list[str], seconds: int) -> dict[str, float]:
    frames = [shot.frame for shot in SimulatedUser(SCREEN, fps=FPS).frames(seconds)]

    def create_player(landmarks: str) -> Callable[[], None]:
        engine, frame_indices = Engine(SCREEN, background=False, landmarks=landmarks), count()

        def play_frames() -> None:
            if not all([engine.push_frame(frame, next(frame_indices) / FPS).head for frame in frames]):
                raise RuntimeError(f"landmarks={landmarks!r} lost the face, so its timing is invalid")

        return play_frames

    durations_s = interleaved({name: create_player(name) for name in names}, rounds=min(seconds, 3))
    return {name: 1000 * duration_s / len(frames) for name, duration_s in durations_s.items()}
