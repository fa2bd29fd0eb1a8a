"""Runs every csrc/tests/test_*.c under the sanitizers."""

import platform
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TEST_NAMES = sorted(path.stem for path in (ROOT / "csrc" / "tests").glob("test_*.c"))
THREADED_TEST_NAMES = [name for name in TEST_NAMES if "ring" in name]


def run_command(*command):
    return subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=600)


# One test for each build, so that parallel workers do not each compile the library.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("sanitizers", "names"),
    [("address,undefined", TEST_NAMES), ("thread", THREADED_TEST_NAMES)],
    ids=["asan-ubsan", "tsan"],
)
def test_c_tests_pass_under_sanitizers(sanitizers, names, tmp_path):
    assert names
    options = ["-DPACE_TESTS=ON", f"-DPACE_SANITIZE={sanitizers}", "-DCMAKE_BUILD_TYPE=Debug"]
    # Reports need only line numbers; tracking the variables' locations would double the compile time.
    options += ["-DCMAKE_C_FLAGS=-fno-var-tracking", *["-GNinja"] * bool(shutil.which("ninja"))]
    configure_arguments = ["-S", ROOT, "-B", tmp_path, *options]
    build_arguments = ["--build", tmp_path, "--parallel", 2, "--target", *names]
    for arguments in (configure_arguments, build_arguments):
        result = run_command("cmake", *arguments)
        assert result.returncode == 0, result.stdout + result.stderr

    # Older sanitizer runtimes crash at random under the wide address randomisation of newer kernels.
    launcher = ["setarch", platform.machine(), "-R"]
    if not shutil.which("setarch") or run_command(*launcher, "true").returncode:
        launcher = []
    results = {name: run_command(*launcher, tmp_path / name) for name in names}
    failures = [
        f"{name}:\n{result.stdout}{result.stderr}" for name, result in results.items() if result.returncode
    ]
    assert not failures, "\n".join(failures)
