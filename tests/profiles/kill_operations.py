"""`python -m tests.profiles.kill_operations DIRECTORY` kills profile operations at seeded random moments.

After each kill it resets or deletes the profile, and prints the files that held its pixels before and after.
"""

import json
import os
import random
import signal
import sys
from itertools import count
from pathlib import Path

from pace_core import profiles
from pace_core.profiles.store import Profile
from tests.profiles.helpers import create_example, get_pixel_bytes, zero_page

SERIALS = range(3)
KILL_COUNT = 8  # for each operation


def save_examples(path):
    with Profile(path) as profile:
        profile.save("mesh", "desk", [create_example(serial) for serial in SERIALS], [1])


def reset_profile(path):
    with Profile(path) as profile:
        profile.clear("desk")
        profile.purge()


def rebuild_profile(path):
    zero_page(path, 3)
    Profile(path).close()


def import_export(path):
    profiles.import_profile(profiles.copy_profile(path, path.parent / "usb" / "export.pace"), "imported")


def open_temporary_copy(path):
    Profile(path, temporary=True).close()


def run_until_killed(operation, path, call_limit):
    """Run `operation` in a child that is killed at its `call_limit`-th call. Returns its call count."""
    reader, writer = os.pipe()
    if not (pid := os.fork()):
        calls = count()
        sys.setprofile(lambda *_: next(calls) == call_limit and os.kill(os.getpid(), signal.SIGKILL))
        operation(path)
        sys.setprofile(None)
        os.write(writer, str(next(calls)).encode())
        os._exit(0)
    os.close(writer)
    os.waitpid(pid, 0)
    with os.fdopen(reader) as pipe:
        return int(pipe.read() or 0)


def find_pixels(directory):
    files = [file for file in directory.rglob("*") if file.is_file()]
    return [file for file in files if any(get_pixel_bytes(serial) in file.read_bytes() for serial in SERIALS)]


def main(directory):
    rng, path = random.Random(0), directory / "me.pace"
    operations = save_examples, reset_profile, rebuild_profile, import_export, open_temporary_copy
    for operation in (*operations, profiles.delete_profile):
        call_count = 0
        for index in range(KILL_COUNT + 1):
            save_examples(path)
            limit = int((index - rng.random()) / KILL_COUNT * call_count) if index else -1
            call_count = run_until_killed(operation, path, limit) or call_count
            before = find_pixels(directory)
            if path.exists():
                (reset_profile if index % 2 else profiles.delete_profile)(path)
            for copy in profiles.find_copies(path):  # as the user is asked to
                copy.unlink()
            print(json.dumps([[file.name for file in files] for files in (before, find_pixels(directory))]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
