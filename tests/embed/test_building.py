"""`pace embed`, the commands of docs/c.md, and a library whose Python environment has changed."""

import ctypes
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import cffi
import pytest

from pace_core import Reason
from pace_core.embed import library as library_module
from pace_core.embed.library import BuildError, ensure_library

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "c.md").read_text()


def extract_blocks(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", MANUAL)


def run_shell(script, directory):
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "XDG_CACHE_HOME": str(directory / "caché")}
    return subprocess.check_output(["bash", "-ec", script], cwd=directory, env=environment, text=True)


def test_documented_commands_build_and_run_the_example(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (expected,) = extract_blocks("text")
    assert run_shell("".join(extract_blocks("sh")), tmp_path).startswith(expected)
    assert run_shell("head -c 1843200 /dev/zero | env -i build/examples/minimal", tmp_path) == expected
    assert "[libpace.so.1]" in run_shell("readelf -d build/examples/minimal", tmp_path)
    # The first release's cache directory, which its programs have as their rpath.
    (link,) = tmp_path.glob("caché/pace/embed/*/libpace.so")
    digest = hashlib.sha256(os.fsencode(f"{sys.prefix}\0{library_module.SOURCE_DIR}")).hexdigest()
    assert link.parent.name == digest[:12] and link.readlink() == Path("libpace.so.1")


def test_documented_program_runs(compile_host, tmp_path):
    (tmp_path / "first.c").write_text(*extract_blocks("c"))
    assert (
        subprocess.check_output([compile_host(tmp_path / "first.c", "-std=c99")], env={}) == b"1 event seen\n"
    )


def test_directory_may_contain_spaces_and_is_rebuilt_only_when_stale(run_pace, tmp_path):
    directory = tmp_path / "my $lib's"
    (tmp_path / "flags").write_text(run_pace("embed", "--into", directory).stdout)
    script = f'eval "cc {ROOT}/examples/minimal.c $(cat flags) -o minimal"; ./minimal </dev/null; echo ran'
    assert run_shell(script, tmp_path) == "ran\n"

    path = Path(json.loads(run_pace("embed", "--into", directory, "--json").stdout)["library"])
    assert path == directory / "libpace.so"
    first_inode = path.stat().st_ino
    assert ensure_library(directory).path.stat().st_ino == first_inode
    (directory / "libpace.stamp").write_text("stale")
    assert ensure_library(directory).path.stat().st_ino != first_inode


@pytest.mark.parametrize(
    ("compiler", "cause"), [("no-such-cc", "needs a C compiler"), ("false", "could not")]
)
def test_failed_build_reports_its_cause(run_pace, tmp_path, compiler, cause):
    result = run_pace("embed", "--into", tmp_path, env={**os.environ, "CC": compiler})
    assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr
    assert not (tmp_path / "libpace.so").exists()


@pytest.mark.parametrize("name", ["libpace.so", "libpace.so.1", "pace.h", "libpace.stamp"])
def test_missing_file_triggers_a_rebuild(library, tmp_path, monkeypatch, name):
    directory = shutil.copytree(library.directory, tmp_path / "copy")
    monkeypatch.setenv("CC", "no-such-cc")
    ensure_library(directory)
    (directory / name).unlink()
    with pytest.raises(BuildError, match="no-such-cc"):
        ensure_library(directory)


def test_unrecognised_cffi_output_fails_the_build(tmp_path, monkeypatch):
    monkeypatch.setattr(cffi.FFI, "emit_c_code", lambda _, path: Path(path).write_text("int other_code;"))
    with pytest.raises(BuildError, match=f"cannot patch the C code of cffi {cffi.__version__}"):
        ensure_library(tmp_path)
    assert not (tmp_path / "libpace.so").exists()


def test_broken_or_missing_environment_returns_an_error_code(compile_host, tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "empty"], check=True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "empty" / "bin" / "python"))
    library = ensure_library(tmp_path / "library")
    program = compile_host(ROOT / "examples" / "minimal.c", libs=library.libs)

    def read_error_message():
        result = subprocess.run([program], env={}, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert result.returncode == 1 and result.stderr.count("\n") == 1
        return result.stderr

    assert "No module named" in read_error_message()
    packages = next((tmp_path / "empty").glob("lib/*/site-packages"))
    (packages / "_cffi_backend.py").write_text(
        "import sys\nsys.stderr.write('noise')\nraise OSError('broken')"
    )
    assert read_error_message().endswith(": broken\n")
    (tmp_path / "empty").rename(tmp_path / "moved")
    assert "is missing" in read_error_message()


def test_only_the_headers_functions_are_exported(library):
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", library.path], text=True)
    declared = re.findall(r"(?m)^PACE_API .*?(\w+)\(", library.header.read_text())
    assert sorted(line.split()[-1] for line in symbols.splitlines()) == sorted(declared)


def test_library_has_the_advice_of_each_reason_and_is_stale_if_that_changes(library, monkeypatch):
    get_advice = ctypes.CDLL(library.path).pace_get_advice
    get_advice.argtypes, get_advice.restype = [ctypes.c_int64], ctypes.c_char_p
    advice = [get_advice(code).decode() for code in range(-1, len(Reason) + 1)]
    assert advice == ["", *(reason.advice for reason in Reason), ""]
    monkeypatch.setattr(Reason, "advice", property(lambda _: "changed"))
    monkeypatch.setenv("CC", "no-such-cc")
    with pytest.raises(BuildError, match="no-such-cc"):
        ensure_library(library.directory)


def test_library_uses_a_running_interpreter_and_reports_exceptions(library, tmp_path):
    script = """
import ctypes, struct, sys
from pace_core import Engine, Screen
Engine(Screen(800, 600)).close()  # the host initialises the libraries first
pace, engine = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
pace.pace_last_error.restype = ctypes.c_char_p
assert pace.pace_create(struct.pack("=3i68x", 80, 800, 600), ctypes.byref(engine)) == 1
assert "numba" in sys.modules and "lib_lightgbm" in open("/proc/self/maps").read()
for error in ZeroDivisionError("é" * 2000), MemoryError(), SystemExit(3):
    def rewind(self):
        raise error
    Engine.rewind = rewind
    print(pace.pace_rewind(engine), pace.pace_last_error().decode()[:21])
"""
    result = subprocess.run([sys.executable, "-c", script, library.path], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == ["-6 ZeroDivisionError: éé", "-5 MemoryError: ", "-6 SystemExit: 3"]
