"""Builds libpace for the running Python environment, and caches it until it is stale."""

import hashlib
import io
import os
import re
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import cffi
import filelock
import platformdirs

from pace_core import __version__
from pace_core.errors import PaceError
from pace_core.samples import Reason

SOURCE_DIR = Path(__file__).parent.absolute()
PACKAGE_PARENT = SOURCE_DIR.parents[1]
SONAME = "libpace.so.1"  # changes only if programs built with an older pace.h can no longer run
STAMP_NAME = "libpace.stamp"
INIT_CODE = "from _libpace import ffi, lib\nfrom pace_core.embed.calls import attach\nattach(ffi, lib)"
# interpreter.c starts Python, so this call is patched out of cffi's code. On 3.11 it aborts in an
# interpreter that has used a capsule, as numba does, because it takes a field of that type for its lock.
CFFI_GIL_INIT = b"if (_cffi_carefully_make_gil() != 0)"


class BuildError(PaceError):
    """libpace cannot be built in this environment."""


class Library:
    """The files and compiler flags of a build in `directory`. `path` is a symbolic link to `SONAME`."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.path, self.header = directory, directory / "libpace.so", directory / "pace.h"
        self.cflags = [f"-I{directory}"]
        self.libs = [f"-L{directory}", f"-Wl,-rpath,{directory}", "-lpace"]


def ensure_library(directory: Path | None = None) -> Library:
    """Build the library if it is missing or stale. `directory` defaults to one in the user's cache."""
    if directory is None:  # linked programs have this path as their rpath, so it must not change
        environment_id = _compute_digest(os.fsencode(sys.prefix), os.fsencode(SOURCE_DIR))[:12]
        directory = platformdirs.user_cache_path("pace", appauthor=False) / "embed" / environment_id
    library = Library(directory.absolute())
    if not _is_current(library):
        library.directory.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(library.directory / "libpace.lock"):
            if not _is_current(library):
                _build_library(library)
    return library


def read_declarations() -> str:
    """Return pace.h without the lines that cffi cannot parse."""
    header = (SOURCE_DIR / "pace.h").read_text(encoding="utf-8")
    return re.sub(r'(?m)^(#.*|extern "C" \{|\})$|^PACE_API ', "", header)


def _compute_digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


def _compute_stamp() -> bytes:
    files = [*sorted(SOURCE_DIR.glob("*.[ch]")), Path(__file__)]
    settings = ascii((__version__, cffi.__version__, sys.version, sys.prefix, SOURCE_DIR, _format_advice()))
    return _compute_digest(settings.encode(), *(file.read_bytes() for file in files)).encode()


def _is_current(library: Library) -> bool:
    stamp = library.directory / STAMP_NAME
    files = (library.directory / SONAME, library.path, library.header, stamp)
    return all(file.exists() for file in files) and stamp.read_bytes() == _compute_stamp()


def _build_library(library: Library) -> None:
    """Files are replaced by renaming, so a running program keeps its old library."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    if not shutil.which(compiler[0]):
        raise BuildError(f"building libpace needs a C compiler, and {compiler[0]} is not found: set CC")
    with TemporaryDirectory(dir=library.directory) as temporary_directory:
        staging = Path(temporary_directory)
        _generate_module(staging / "module.c")
        (staging / "exports").write_text("{ global: pace_*; local: *; };\n")
        command = [
            *compiler,
            *("-shared", "-fPIC", "-O1", "-pthread", f"-I{SOURCE_DIR}", *_format_defines()),
            *map(str, (staging / "module.c", SOURCE_DIR / "interpreter.c", "-o", staging / SONAME)),
            *(*_find_python_flags(), "-ldl", "-lm"),
            # Python cannot be unloaded, so dlclose must leave the library loaded.
            *("-Wl,-z,nodelete", f"-Wl,-soname,{SONAME}", f"-Wl,--version-script={staging / 'exports'}"),
        ]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode:
            raise BuildError(f"{compiler[0]} could not build libpace:\n{result.stderr.strip()}")
        (staging / library.path.name).symlink_to(SONAME)
        shutil.copyfile(SOURCE_DIR / "pace.h", staging / library.header.name)
        (staging / STAMP_NAME).write_bytes(_compute_stamp())
        for name in (SONAME, library.path.name, library.header.name, STAMP_NAME):
            (staging / name).replace(library.directory / name)


def _generate_module(path: Path) -> None:
    """Write the cffi module, with a py_ callback for each pace_ function that returns a result code."""
    declarations = read_declarations()
    callbacks = [f"int32_t py_{suffix}" for suffix in re.findall(r"(?m)^int32_t pace_(.*;)", declarations)]
    callbacks.append("int32_t py_destroy_all(void);")
    ffi = cffi.FFI()
    ffi.cdef(declarations + "enum { MESSAGE_BYTES = ... }; int32_t fail(int32_t code, const char *message);")
    ffi.cdef("".join(f'extern "Python" {callback}' for callback in callbacks))
    ffi.embedding_init_code(INIT_CODE)
    lines = ['#include "pace.h"', *(f"static {callback}" for callback in callbacks), '#include "entry.c"']
    ffi.set_source("_libpace", "\n".join(lines))
    with redirect_stdout(io.StringIO()):
        ffi.emit_c_code(str(path))
    if (code := path.read_bytes()).count(CFFI_GIL_INIT) != 1:
        raise BuildError(
            f"cannot patch the C code of cffi {cffi.__version__}, which must contain "
            f"`{CFFI_GIL_INIT.decode()}` exactly once: install an older cffi or a newer PACE"
        )
    path.write_bytes(code.replace(CFFI_GIL_INIT, b"if (!Py_IsInitialized())"))


def _format_defines() -> list[str]:
    texts = {"VERSION": __version__, "PYTHON": sys.executable, "PACKAGE_PARENT": str(PACKAGE_PARENT)}
    values = {name: _format_string_literal(os.fsencode(text)) for name, text in texts.items()}
    values.update(USER_SITE=str(int(bool(site.ENABLE_USER_SITE))), ADVICE=_format_advice())
    return [f"-DPACE_{name}={value}" for name, value in values.items()]


def _format_advice() -> str:
    """Return the initialisers of a C array of advice strings, indexed by pace_reason."""
    return ",".join(f"[PACE_REASON_{r.name}]={_format_string_literal(r.advice.encode())}" for r in Reason)


def _format_string_literal(content: bytes) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in content) + '"'


def _find_python_flags() -> list[str]:
    include = Path(sysconfig.get_path("include"))
    if not (include / "Python.h").exists():
        raise BuildError(f"building libpace needs {include / 'Python.h'}: install python3-dev or equivalent")
    libdir, multiarch = (sysconfig.get_config_var(name) or "" for name in ("LIBDIR", "MULTIARCH"))
    name = f"libpython{sysconfig.get_config_var('LDVERSION')}.so"
    # A relocated Python still reports the LIBDIR of the machine that built it.
    for directory in (Path(sys.base_prefix, "lib"), Path(libdir), Path(libdir, multiarch)):
        if (directory / name).exists():
            # RPATH, unlike RUNPATH, takes precedence over the host's LD_LIBRARY_PATH.
            return [f"-I{include}", str(directory / name), f"-Wl,--disable-new-dtags,-rpath,{directory}"]
    raise BuildError(f"building libpace needs {name}: use a Python that was built with --enable-shared")
