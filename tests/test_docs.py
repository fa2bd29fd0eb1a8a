"""The documentation's examples run as printed, and its links resolve.

tests/install/check.sh runs the commands of docs/c.md, and tests/serve runs the PsychoPy example.
"""

import re
import shlex
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

from bench.report import Options
from pace_core.recordings.events import read_events
from pace_core.recordings.gaze_file import read_gaze
from pace_core.simulation.saving import write_video
from tests.helpers import SCREEN, create_steady_user, try_connect, wait_until

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read_example(page, language, substring=""):
    """Return the only code block in `page` that is in `language` and contains `substring`."""
    blocks = CODE_BLOCK.findall((ROOT / page).read_text())
    matches = [code for block_language, code in blocks if block_language == language and substring in code]
    assert len(matches) == 1, f"{page} has {len(matches)} {language} blocks that contain {substring!r}"
    return matches[0]


def read_prose(path):
    return CODE_BLOCK.sub("", path.read_text())


def run_python(code):
    namespace = {}
    exec(compile(code, "<example>", "exec"), namespace)
    return namespace


def run_shell(commands, directory):
    command = ["bash", "-ec", commands]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def video_directory(tmp_path_factory):
    """A directory with the talk.mp4 and clicks.csv that the examples read."""
    directory = tmp_path_factory.mktemp("video")
    user = create_steady_user(fps=15, click_interval_s=0.1)
    write_video(user, directory / "talk.mp4", directory / "clicks.csv", 9)
    return directory


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_and_anchors_resolve(page):
    broken_links = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", read_prose(ROOT / page)):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        headings = re.findall(r"(?m)^#+ (.+)$", read_prose(target)) if anchor and target.is_file() else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            broken_links.append(link)
    assert not broken_links


def test_privacy_page_names_existing_tests():
    source = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    names = re.findall(r"`(test_\w+)`", (ROOT / "docs/privacy.md").read_text())
    assert names and [name for name in names if f"def {name}(" not in source] == []


@pytest.mark.slow
def test_engine_example_prints_gaze(capsys):
    run_python(read_example("docs/python.md", "python", "with Engine"))
    assert re.search(r"\d+, \d+ ± \d+ px", capsys.readouterr().out)


def test_calibrator_example_predicts_the_documented_point():
    calibrator = run_python(read_example("docs/python.md", "python", "Calibrator"))["calibrator"]
    assert calibrator.predict([[1.0, 0.5]])[0] == pytest.approx((900, 450), abs=25)


def test_benchmark_example_returns_a_comparison(tmp_path):
    run = run_python(read_example("docs/benchmarks.md", "python", "def run"))["run"]
    (row,) = run(Options(quick=True, data=None, work=tmp_path))
    assert (row.unit, row.peer) == ("ms", "sorted")


@pytest.mark.slow
def test_saved_video_examples_write_the_documented_files(video_directory, monkeypatch, capsys):
    page = "docs/reports.md"
    commands = read_example(page, "sh", "talk.mp4")
    assert commands.splitlines()[0] in read_example("README.md", "sh", "talk.mp4")
    export_command = re.search(r"`(pace export .*samples.csv)`", read_prose(ROOT / page))[1]
    run_shell(commands + export_command, video_directory)
    gaze = read_gaze(video_directory / "gaze.csv")
    assert gaze.valid.any()
    assert "Heatmap" in (video_directory / "report.html").read_text()
    for line in read_example(page, "text").splitlines():
        assert (video_directory / "study" / line.split()[0]).is_file()

    monkeypatch.chdir(video_directory)
    run_python(read_example(page, "python", "Replay"))
    assert len(capsys.readouterr().out.splitlines()) == len(gaze.t)
    assert len(run_python(read_example(page, "python", "pymovements"))["gaze"].samples) > len(gaze.t)


@pytest.mark.slow
def test_recording_example_is_readable_and_replays_in_a_batch(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("recordings").mkdir()
    for name in ("a", "b"):
        run_python(read_example("docs/formats.md", "python"))
        assert capsys.readouterr().out == "0.0 (480, 640, 3)\n"
        Path("run").rename(f"recordings/{name}")
    with pytest.raises(AssertionError, match="no frame has gaze"):  # the example records a black frame
        run_shell(read_example("docs/reports.md", "sh", "--jobs"), tmp_path)
    assert sorted(file.name for file in Path("gaze").iterdir()) == ["a.gaze.csv", "b.gaze.csv"]


def test_event_log_example_parses(tmp_path):
    (tmp_path / "events.csv").write_text(read_example("docs/formats.md", "csv"))
    events = read_events(tmp_path / "events.csv", SCREEN).events
    assert [event.kind for event in events] == ["click", "double_click"]


@pytest.mark.slow
def test_client_examples_read_from_a_running_daemon(video_directory, tmp_path_factory, monkeypatch):
    socket = tmp_path_factory.mktemp("d") / "s"  # short, because a socket's path is limited to 108 bytes
    monkeypatch.setenv("PACE_SOCKET", str(socket))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(socket.parent))
    options = ["--loop", "--screen", "1920x1080", "--no-input", "--no-profile"]
    with subprocess.Popen(["pace", "run", "--source", video_directory / "talk.mp4", *options]) as daemon:
        try:
            client = wait_until(lambda: try_connect(socket, daemon))
            readme_command = [sys.executable, "-u", "-c", read_example("README.md", "python", "Client")]
            with subprocess.Popen(readme_command, stdout=subprocess.PIPE, text=True) as reader:
                assert reader.stdout.readline() == "False nan nan nan\n"
                reader.kill()
            with client:
                for index, sample in enumerate(islice(client.samples(), 1000)):
                    if sample.valid:
                        break
                    client.event("target", 200 + 370 * index % 1500, 100 + 230 * index % 900)
            socket_command = [sys.executable, "-c", read_example("docs/daemon.md", "python")]
            result = subprocess.run(socket_command, capture_output=True, timeout=60)
            assert len([float(number) for number in result.stdout.split()]) == 3, result.stderr
        finally:
            daemon.terminate()
    assert daemon.returncode == 0


C_MAIN_TEMPLATE = """#include <pace.h>
#include <stdio.h>
int main(void) {
static uint8_t pixels[48 * 64];
pace_frame frame = {.size = sizeof frame, .format = PACE_FORMAT_GREY, .width = 64, .height = 48,
                    .pixels = pixels, .length = sizeof pixels};
%s}
"""


@pytest.mark.slow
def test_c_examples_compile_without_warnings_and_run(library, tmp_path):
    command = shlex.join(["cc", "-Wall", "-Werror", "app.c", *library.cflags, *library.libs])
    expected_outputs = {
        C_MAIN_TEMPLATE % read_example("README.md", "c"): "0 nan nan\n",
        read_example("docs/c.md", "c"): "1 event seen\n",
    }
    for code, expected_output in expected_outputs.items():
        (tmp_path / "app.c").write_text(code)
        assert run_shell(f"{command} && ./a.out", tmp_path) == expected_output
