"""`pace embed`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from pace_core.cli.common import JsonOption, app, print_json
from pace_core.errors import InputError


@app.command("embed")
def print_build_flags(
    cflags: Annotated[bool, typer.Option("--cflags", help="Print the compiler's flags.")] = False,
    libs: Annotated[bool, typer.Option("--libs", help="Print the linker's flags.")] = False,
    path: Annotated[bool, typer.Option("--library", help="Print the library's path, for dlopen.")] = False,
    cmake_dir: Annotated[bool, typer.Option("--cmake-dir", help="Print pace_DIR for CMake.")] = False,
    into: Annotated[Path | None, typer.Option(metavar="DIR", help="Build here, not in the cache.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Print what a C program needs to use libpace, building it for this environment if necessary."""
    from pace_core.embed.library import SOURCE_DIR, ensure_library

    if (cflags or libs) + path + cmake_dir + as_json > 1:
        raise InputError("choose one of: --cflags and --libs, --library, --cmake-dir, --json")
    if cmake_dir:
        print(SOURCE_DIR)
        return
    library = ensure_library(into)
    if as_json:
        paths = {"library": str(library.path), "header": str(library.header), "cmake_dir": str(SOURCE_DIR)}
        print_json({"cflags": library.cflags, "libs": library.libs, **paths})
    elif path:
        print(library.path)
    else:
        flags = (library.cflags if cflags or not libs else []) + (library.libs if libs or not cflags else [])
        # Like pkg-config, escape only what a shell would split or expand: non-ASCII paths need no eval.
        print(*(re.sub(r"[^\w/.,=+@:-]", r"\\\g<0>", flag) for flag in flags))
