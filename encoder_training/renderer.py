"""Compiles and runs the ray caster in cuda/, on a GPU or on the CPU."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import torch

SOURCE_PATH = Path(__file__).parent / "cuda" / "render.cu"
RAY_GRID_SHAPES = {"cuda": (72, 96), "cpu": (48, 64)}  # rows and columns; a GPU supersamples the crop
FRAMES_PER_SESSION, FRAMES_PER_PERSON = 4, 16  # a session's frames share lighting, posture and camera
SCENE_BYTES = 4096  # at least sizeof(Scene), which a static_assert checks
THREADS_PER_BLOCK = 256

# Label columns. MEASUREMENTS are also the network's first twelve outputs. Angles are in radians.
GAZE, MEASUREMENTS, CLOSURE, HEAD_POSE = slice(0, 2), slice(0, 12), 12, slice(13, 15)
PITCH_IN_HEAD, LABEL_COUNT = 3, 15


class Renderer:
    """Renders random people from a seed, each as `frames_per_person` consecutive images."""

    def __init__(self, device: str, frames_per_person: int = FRAMES_PER_PERSON) -> None:
        self.device, self.frames_per_person = device, frames_per_person
        height, width = RAY_GRID_SHAPES[device]
        macros = {
            "WIDTH": width,
            "HEIGHT": height,
            "LABEL_COUNT": LABEL_COUNT,
            "SCENE_BYTES": SCENE_BYTES,
            "FRAMES_PER_PERSON": frames_per_person,
            "FRAMES_PER_SESSION": min(FRAMES_PER_SESSION, frames_per_person),
        }
        flags = ["-std=c++17", f"-I{SOURCE_PATH.parent}", *(f"-D{k}={v}" for k, v in macros.items())]
        if device == "cuda":
            import cupy

            self._module = cupy.RawModule(code=SOURCE_PATH.read_text(), options=(*flags, "--use_fast_math"))
        else:
            with tempfile.TemporaryDirectory() as directory:
                library_path = f"{directory}/render.so"
                command = ["g++", "-O3", "-march=native", "-ffast-math", "-shared", "-fPIC", "-xc++", *flags]
                subprocess.run([*command, SOURCE_PATH, "-o", library_path], check=True)
                self._module = ctypes.CDLL(library_path)

    def render_people(self, person_count: int, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Return linear radiance (n, *RAY_GRID_SHAPES[device]) and labels (n, LABEL_COUNT)."""
        frame_count = person_count * self.frames_per_person
        images = torch.empty(frame_count, *RAY_GRID_SHAPES[self.device], device=self.device)
        labels = torch.empty(frame_count, LABEL_COUNT, device=self.device)
        if self.device == "cuda":
            scenes = torch.empty(frame_count, SCENE_BYTES, dtype=torch.uint8, device=self.device)
            sample_scenes, render_images = map(self._module.get_function, ("sample_scenes", "render_images"))
            sample_scenes(
                (person_count,), (self.frames_per_person,), (scenes.data_ptr(), labels.data_ptr(), seed)
            )
            render_images((frame_count,), (THREADS_PER_BLOCK,), (scenes.data_ptr(), images.data_ptr()))
        else:
            pointers = ctypes.c_void_p(images.data_ptr()), ctypes.c_void_p(labels.data_ptr())
            self._module.render_batch(*pointers, seed, frame_count)
        return images, labels
