"""Runs the C programs of hosts/, which contain their own assertions."""

import shutil
import subprocess

import pytest

from pace_core import Engine, Screen, __version__

pytestmark = pytest.mark.slow


def test_invalid_calls_return_error_codes(compile_host, run_host):
    run_host(compile_host("errors.c"))


def test_process_state_is_unchanged_and_exit_saves_the_profile(compile_host, run_host, tmp_path):
    run_host(
        compile_host("process_state.c"),
        env={"LANG": "C.UTF-8", "PYTHONHOME": "/nowhere", "PYTHONVERBOSE": "1"},
    )
    with Engine(Screen(1920, 1080), tmp_path / "kept.pace", background=False) as engine:
        assert engine.status().events_used == 60


def test_exit_during_retraining_does_not_crash(compile_host, run_host):
    poison_freed_memory = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"}
    run_host(compile_host("early_exit.c"), env=poison_freed_memory)


def test_locale_with_decimal_commas_is_supported(compile_host, run_host, tmp_path):
    command = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"]
    if not shutil.which("localedef") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs the system's locale sources (the locales package)")
    run_host(compile_host("process_state.c"), "de_DE", env={"LOCPATH": str(tmp_path)})


def test_engines_work_on_several_threads(compile_host, run_host):
    run_host(compile_host("threads.c"))


def test_cpp_host_loads_the_library_with_dlopen(compile_host, run_host, library):
    run_host(compile_host("plugin.cpp", "-std=c++11", libs=["-ldl"]), library.path, __version__)


@pytest.mark.parametrize("seed", ["1", "2"])
def test_random_calls_never_crash(compile_host, run_host, seed):
    run_host(compile_host("fuzz.c"), seed, "1500")
