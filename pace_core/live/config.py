"""The TOML file that holds `pace run`'s options."""

import tomllib
from pathlib import Path
from typing import Any

import platformdirs

from pace_core.errors import InputError
from pace_core.files import read_bounded

MAX_CONFIG_BYTES = 1 << 16


def get_default_config_path() -> Path:
    return platformdirs.user_config_path("pace", appauthor=False) / "config.toml"


def read_config(path: Path | None = None) -> dict[str, Any]:
    """Return the options by command-line name, such as `max-fps`. Keys may have any letter case, use `_` or a
    space for `-`, and appear under `[run]`. Only the default file may be absent."""
    if path is None:
        return read_config(path) if (path := get_default_config_path()).exists() else {}
    try:
        content = read_bounded(path, MAX_CONFIG_BYTES, "a config file")
    except OSError as error:
        raise InputError(f"cannot read the config file {path}: {error.strerror}") from error
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        hint = 'write lines such as screen = "1920x1080" or max-fps = 29.97'
        raise InputError(f"{path} is not valid TOML: {error}: {hint}") from None
    options: dict[str, Any] = {}
    for key, value in table.items():
        section = value if key.lower() == "run" and isinstance(value, dict) else {key: value}
        for raw_name, item in section.items():
            name = "-".join(raw_name.lower().replace("_", " ").replace("-", " ").split())
            if name in options:
                raise InputError(f"{path} sets {name!r} twice")
            options[name] = item
    return options
