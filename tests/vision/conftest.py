import pytest

from pace_core.vision import encoder
from tests.vision.synthetic import FakeEncoder


@pytest.fixture
def fake_encoder(monkeypatch):
    instance = FakeEncoder()
    monkeypatch.setattr(encoder, "EyeEncoder", lambda: instance)
    return instance
