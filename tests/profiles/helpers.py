"""Training examples with known content, and ways to damage the file that stores them."""

import sqlite3
from contextlib import closing

import numpy as np

from pace_core import EventKind
from pace_core.profiles.store import Profile
from pace_core.training_example import TrainingExample

CACHED_MODEL = b"the cached model"
PAGE_BYTES = 4096
# SQLite numbers pages from 1. The schema is on page 1, and the roots follow in order of creation.
TABLE_ROOT_PAGE, INDEX_ROOT_PAGE, MODELS_ROOT_PAGE = 2, 3, 4


def create_example(serial, byte_columns=3000, kind=EventKind.CLICK):
    rng = np.random.default_rng(serial)
    observations = np.hstack([rng.normal(size=(2, 40)), rng.integers(0, 256, (2, byte_columns))])
    point = tuple(rng.random(2).tolist())
    return TrainingExample(serial, kind, point, observations.astype(np.float32), rng.random(2), byte_columns)


def get_pixel_bytes(serial):
    """Return the last 24 pixels of `create_example(serial)`, as the file stores them."""
    return create_example(serial).observations[1, -24:].astype(np.uint8).tobytes()


def load_serials(path, setup="desk"):
    with Profile(path) as profile:
        return [example.serial for example in profile.load_examples("mesh", setup)]


def load_model(path):
    with Profile(path) as profile:
        return profile.load_cached_model("mesh", "desk", "v1")


def execute_sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def flip_bit(path, pattern):
    """Flip the lowest bit of the first byte of `pattern` in the file, and return the modified pattern."""
    content, modified = path.read_bytes(), bytes([pattern[0] ^ 1]) + pattern[1:]
    assert pattern in content
    path.write_bytes(content.replace(pattern, modified))
    return modified


def zero_page(path, page_number):
    with path.open("r+b") as file:
        file.seek((page_number - 1) * PAGE_BYTES)
        file.write(bytes(PAGE_BYTES))


def find_leaf_page(path, serial, byte_columns=3000):
    """Return the number of the page on which the row of this example starts."""
    return path.read_bytes().index(create_example(serial, byte_columns).priors.tobytes()) // PAGE_BYTES + 1


def list_backups(path):
    return sorted(path.parent.glob("*.damaged-*"))
