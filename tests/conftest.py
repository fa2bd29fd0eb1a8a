import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each subprocess would compile the package again
# Tests run programs that pip installed, whether or not the environment was activated.
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]

pytest_plugins = ["tests.daemon_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolate_state_directory(tmp_path_factory):
    """Keep the switches and the registry of copies out of the real user's state directory."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def real_data():
    """The directory of real recordings in PACE_DATA. Tests that use it are skipped if that is unset."""
    if not os.environ.get("PACE_DATA"):
        pytest.skip("PACE_DATA is not set to a directory of real recordings")
    return Path(os.environ["PACE_DATA"])


@pytest.fixture(scope="session")
def run_pace():
    """Return a function that runs the `pace` command in a subprocess and captures its output."""

    def run_command(*arguments, **options):
        command = [sys.executable, "-m", "pace_core", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=240, **options)

    return run_command


@pytest.fixture(scope="session")
def library(tmp_path_factory, worker_id):
    """libpace, built once in a directory that all xdist workers share."""
    from pace_core.embed.library import ensure_library

    base_directory = tmp_path_factory.getbasetemp()
    return ensure_library((base_directory if worker_id == "master" else base_directory.parent) / "libpace")
