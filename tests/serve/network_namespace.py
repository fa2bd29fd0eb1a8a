"""Runs a test function in a network namespace whose only interface is loopback.

liblsl multicasts, and PsychoPy's hub listens on a fixed port of every interface.
"""

import os
import socket
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

UNSHARE_PREFIX = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
ROOT = Path(__file__).parents[2]


def run_in_namespace(function, directory, **variables):
    """Call the module-level `function(directory)` in a new namespace, with extra environment `variables`."""
    if subprocess.run(["env", *UNSHARE_PREFIX, "true"], capture_output=True).returncode:
        pytest.skip("needs unshare, ip, and permission to create a network namespace")
    arguments = [function.__module__, function.__name__, directory]
    command = [*UNSHARE_PREFIX, sys.executable, "-m", __name__, *arguments]
    process = subprocess.run(
        command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True, timeout=240
    )
    assert process.returncode == 0, process.stdout[-3000:] + process.stderr[-5000:]


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    module_name, function_name, directory = sys.argv[1:]
    getattr(import_module(module_name), function_name)(Path(directory))
