import pytest

from pace_core.profiles.store import Profile
from tests.profiles.helpers import CACHED_MODEL, create_example


@pytest.fixture(autouse=True)
def isolate_environment(home):
    """Isolate every test from the real profiles, socket and display."""


@pytest.fixture
def path(home):
    """A profile with serials 0 to 4 and a cached model. Its name needs escaping in a URI and in a pattern."""
    with Profile(home / "me é?#[.pace") as profile:
        profile.save("mesh", "desk", [create_example(serial) for serial in range(5)])
        profile.save_cached_model("mesh", "desk", "v1", CACHED_MODEL)
    return profile.path
