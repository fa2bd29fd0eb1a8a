"""Programs built with the first released header, version_1/pace.h, run with later libraries."""

import re
import shutil
import subprocess
from pathlib import Path

import cffi
import pytest

from pace_core import Reason, Sample
from pace_core.embed import library as library_module
from pace_core.embed.library import Library, ensure_library, read_declarations
from pace_core.embed.structs import StructConverter

VERSION_1_DIRECTORY = Path(__file__).parent / "version_1"  # a verbatim copy, never to be edited
STRUCT_NAMES = ["pace_config", "pace_frame", "pace_sample", "pace_status"]
FUTURE_FIELDS = "double future_number; const char *future_text; int32_t future_array[4];"


def parse_header():
    ffi = cffi.FFI()
    ffi.cdef(read_declarations())
    return ffi


def list_fields(ffi, name):
    return [(key, field.offset, field.type.cname) for key, field in ffi.typeof(name).fields]


def list_needed_libraries(program):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", subprocess.check_output(["readelf", "-d", program], text=True))


def test_header_only_appends_to_version_1(monkeypatch):
    current, current_text = parse_header(), read_declarations()
    monkeypatch.setattr(library_module, "SOURCE_DIR", VERSION_1_DIRECTORY)
    version_1 = parse_header()
    for name in STRUCT_NAMES:
        old_fields = list_fields(version_1, name)
        assert list_fields(current, name)[: len(old_fields)] == old_fields
    for name in ("enum pace_result", "enum pace_format", "enum pace_event_kind", "enum pace_reason"):
        assert current.typeof(name).relements.items() >= version_1.typeof(name).relements.items()
    functions = re.findall(r"(?m)^\w.*\(.*\);", read_declarations())
    assert len(functions) == 11 and all(function in current_text for function in functions)


def test_library_compiled_from_version_1_still_receives_samples(monkeypatch):
    monkeypatch.setattr(library_module, "SOURCE_DIR", VERSION_1_DIRECTORY)
    ffi = parse_header()
    output = ffi.new("pace_sample *", [ffi.sizeof("pace_sample")])
    StructConverter(ffi, ffi.dlopen(None)).write_sample(
        output, Sample(1, Reason.OK, unusable_reason=Reason.TOO_DARK)
    )
    assert (output.valid, output.usable, output.reason) == (1, 0, 0)


@pytest.mark.parametrize("name", STRUCT_NAMES)
def test_struct_has_no_trailing_padding(name):
    """A field appended into padding would leave `size` unchanged, so its presence could not be detected."""
    ffi = parse_header()
    _, last_field = ffi.typeof(name).fields[-1]
    assert last_field.offset + ffi.sizeof(last_field.type) == ffi.sizeof(name)


@pytest.mark.slow
def test_version_1_program_runs_with_the_current_library(compile_host, run_host):
    program = compile_host("old_header.c", f"-I{VERSION_1_DIRECTORY}")
    assert "libpace.so.1" in list_needed_libraries(program)
    run_host(program)


@pytest.mark.slow
def test_version_1_program_runs_after_a_rebuild_with_grown_structs(
    compile_host, run_host, tmp_path, monkeypatch
):
    # The first release's directory: libpace.so is a regular file, and its soname has no version.
    released = Library(shutil.copytree(VERSION_1_DIRECTORY, tmp_path / "library"))
    function_names = re.findall(r"(?m)^PACE_API .*?(\w+)\(", released.header.read_text())
    (tmp_path / "stub.c").write_text("".join(f"int {name}(void) {{ return 0; }}" for name in function_names))
    stub_flags = ["-shared", "-fPIC", "-Wl,-soname,libpace.so"]
    subprocess.run(["cc", *stub_flags, tmp_path / "stub.c", "-o", released.path], check=True)
    (released.directory / "libpace.stamp").write_text("0" * 64)
    program = compile_host("old_header.c", *released.cflags, libs=released.libs)
    assert "libpace.so" in list_needed_libraries(program)

    header = shutil.copytree(library_module.SOURCE_DIR, tmp_path / "sources") / "pace.h"
    grown_text, struct_count = re.subn(r"(?m)^\} pace_", rf"{FUTURE_FIELDS}\n\g<0>", header.read_text())
    assert struct_count == len(STRUCT_NAMES)
    header.write_text(grown_text)
    monkeypatch.setattr(library_module, "SOURCE_DIR", header.parent)
    assert ensure_library(released.directory).header.read_text() == grown_text
    run_host(program)
