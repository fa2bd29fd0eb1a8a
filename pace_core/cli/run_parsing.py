"""Option parsing for the daemon commands: optional port values, and defaults from a config file."""

import difflib
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from pace_core import InputError

DEFAULT_PORTS = {"--open-gaze": 4242, "--web": 8642}
# An option on the command line also overrides the one that it excludes in the file.
EXCLUSIVE_OPTIONS = {"monitor": "screen", "screen": "monitor", "profile": "no_profile"}


class DaemonCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        arguments = [
            f"{word}={DEFAULT_PORTS[word]}" if word in DEFAULT_PORTS and not next_word.isdecimal() else word
            for word, next_word in zip(args, [*args[1:], ""], strict=False)
        ]
        remaining = super().parse_args(ctx, arguments)
        for name, excluded in EXCLUSIVE_OPTIONS.items():
            origins = ctx.get_parameter_source(name).name, ctx.get_parameter_source(excluded).name
            if origins == ("COMMANDLINE", "DEFAULT_MAP"):
                ctx.params[excluded] = None
        return remaining


def load_config_defaults(ctx: typer.Context, path: Path | None) -> Path | None:
    """Make the options of the `--config` file the defaults, which the command line overrides."""
    from pace_core.live.config import get_default_config_path, read_config

    parameters = {
        flag.removeprefix("--"): (parameter, flag in parameter.opts)
        for parameter in ctx.command.params
        for flag in (*parameter.opts, *parameter.secondary_opts)
        if parameter.name != "config"
    }
    config_path = path or get_default_config_path()
    ctx.default_map = {}
    for name, value in read_config(path).items():
        if name not in parameters:
            matches = difflib.get_close_matches(name, parameters, 1)
            advice = f"did you mean {matches[0]}?" if matches else "pace run --help lists them"
            raise InputError(f"{config_path}: {name!r:.40} is not an option: {advice}")
        parameter, is_positive_flag = parameters[name]
        try:
            ctx.default_map[str(parameter.name)] = _convert_value(value, parameter, is_positive_flag, ctx)
        except typer.BadParameter as error:
            raise InputError(f"{config_path}: {name} = {value!r:.40}: {error.message}") from None
    return path


def _convert_value(value: Any, parameter: Any, is_positive_flag: bool, ctx: typer.Context) -> Any:
    if parameter.is_flag:
        return parameter.process_value(ctx, str(value)) == is_positive_flag
    if isinstance(value, bool) and parameter.opts[0] in DEFAULT_PORTS:
        return DEFAULT_PORTS[parameter.opts[0]] if value else None
    if type(value) not in (str, int, float):
        raise typer.BadParameter("it takes a number, or text in quotes")
    return parameter.process_value(ctx, str(value))
