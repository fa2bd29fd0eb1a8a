import pytest

from tests.desktop import x11


@pytest.fixture(autouse=True)
def isolate_environment(home):
    """Isolate every test from the real profiles, socket and display."""


@pytest.fixture
def desktop(monkeypatch, home):
    desktop = x11.Desktop(monkeypatch, home)
    yield desktop
    desktop.close()
