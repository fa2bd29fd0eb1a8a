import pytest

import pace_core
from pace_core import InputError, LimitError, PaceError, ProfileError
from pace_core.errors import MissingExtraError


@pytest.mark.parametrize(
    ("error_type", "expected_bases"),
    [
        (InputError, {PaceError, InputError, ValueError}),
        (LimitError, {PaceError, InputError, ValueError}),
        (ProfileError, {PaceError}),
        (MissingExtraError, {PaceError, ImportError}),
    ],
)
def test_error_is_caught_by_exactly_its_base_classes(error_type, expected_bases):
    bases = (PaceError, InputError, ValueError, ImportError)
    assert {base for base in bases if issubclass(error_type, base)} == expected_bases


def test_missing_extra_error_gives_the_install_command():
    expected = 'Plotting needs the "plots" extra: run pip install -e ".[plots]" in the checkout'
    assert str(MissingExtraError("Plotting", "plots")) == expected


def test_every_exported_name_resolves():
    assert [getattr(pace_core, name).__name__ for name in pace_core.__all__] == pace_core.__all__


def test_unknown_package_attribute_raises_attribute_error():
    with pytest.raises(AttributeError, match="'pace_core' has no attribute 'Missing'"):
        _ = pace_core.Missing
