import pytest
import typer

from pace_core import InputError
from pace_core.cli import ir_track, run  # noqa: F401 (they register the commands)
from pace_core.cli.common import app


def parse_options(*arguments):
    command = typer.main.get_command(app).commands["run"]
    return command.make_context("run", list(map(str, arguments))).params


@pytest.fixture
def config_path(home):
    (home / "pace").mkdir()
    return home / "pace" / "config.toml"


@pytest.mark.parametrize(
    "text",
    [
        "source = 2\nmax-fps = 20\ninput = false\nweb = true\n",
        '\ufeff# Notepad\r\n\r\nSource = "2"\r\nMAX_FPS = "20"\r\nno-input = true\r\nweb = 8642',
        '[run]\nsource = 2\n"max fps" = 20.0\nno_input = "yes"\nweb = true\nopen-gaze = false\n',
    ],
)
def test_config_accepts_spelling_variants(config_path, text):
    config_path.write_bytes(text.encode())
    options = parse_options()
    expected = {"source": "2", "max_fps": 20, "listen": False, "web": 8642, "open_gaze": None}
    assert expected.items() <= options.items()


def test_command_line_overrides_config(home):
    (home / "other.toml").write_text("max-fps = 20\ninput = false\nloop = true\nscreen = '8x6'")
    options = parse_options("--max-fps", 15, "--monitor", 1, "--input", "--config", home / "other.toml")
    assert (options["max_fps"], options["listen"], options["loop"]) == (15, True, True)
    assert (options["monitor"], options["screen"]) == ("1", None)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"max-fsp = 3", "did you mean max-fps"),
        (b"screen = 1920x1080", "not valid TOML.*line 1"),
        (b'max-fps = "29,97"', "max-fps = '29,97'"),
        (b"max-fps = true", "it takes a number"),
        (b"loop = 7", "loop = 7"),
        (b"web = 99999", "web = 99999"),
        (b"loop = true\nLoop = false", "twice"),
        ("loop = true".encode("utf-16"), "UTF-8"),
        (b"#" * 70_000, "64 kB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_config_error_names_file_and_cause(config_path, content, cause):
    config_path.write_bytes(content)
    with pytest.raises(InputError, match=rf"config\.toml.*{cause}"):
        parse_options()


@pytest.mark.parametrize(
    ("arguments", "ports"),
    [("", (None, None)), ("--open-gaze --web", (4242, 8642)), ("--web 0 --open-gaze --lsl", (4242, 0))],
)
def test_port_options_default_when_value_is_omitted(arguments, ports):
    options = parse_options(*arguments.split())
    assert (options["open_gaze"], options["web"]) == ports


def test_omitted_port_does_not_consume_the_model_argument():
    command = typer.main.get_command(app).commands["ir"].commands["run"]
    options = command.make_context("run", ["--web", "a.json", "--cameras", "0", "1", "--open-gaze"]).params
    assert (options["web"], options["open_gaze"], str(options["model"])) == (8642, 4242, "a.json")
