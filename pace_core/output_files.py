"""Output files that are as private as their inputs, and that replace no unrelated file.

A file's kind is recognised by its first bytes. Its sources are stored as path digests in an extended
attribute, which leaves the file's format unchanged.
"""

import hashlib
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import IO, Any

from pace_core.errors import InputError
from pace_core.files import StrPath, atomic_write

SOURCE_ATTRIBUTE = "user.pace.source"
_MAX_TAGGED_SOURCES = 50  # ext4 limits a file's attributes to one block
_HEAD_BYTES = 4096  # includes the title of a report, which is an escaped file name
_EMBEDDED_TAG = re.compile(rb'<meta name="pace-source" content="([0-9a-f ]+)">')


class OutputKind(Enum):
    """A description for messages, and a pattern for the first bytes, which released outputs match too."""

    GAZE = "a PACE gaze file", rb"t,x,y,valid,reason,usable,"
    EXPORT = "a PACE export", rb"time,x,y\n0(\.000)?,(-?\d+\.\d\d)?,(-?\d+\.\d\d)?\n"
    REPORT = "a PACE report", rb"<!doctype html>\n.* gaze report</title>"
    STUDY = "a PACE study", rb'\{\s*"recordings": \d+,\s*"simulated"'
    STUDY_PLOT = "a PACE study's plot", rb"\x89PNG.{16}\x00\x00\x01\x68"  # 360 px high
    INFRARED_TABLE = "a table from pace ir measure", rb"t,dx,dy,px,py,pz,target_x,target_y\b"
    INFRARED_MODEL = "an infrared model", rb'\{"format": "pace-infrared-model"'
    BIDS = "", None  # never replaced without `force`, because users complete the sidecars by hand

    def __init__(self, description: str, pattern: bytes | None) -> None:
        self.description, self.pattern = description, pattern


@dataclass(frozen=True)
class OutputFile:
    """A file to write at `path`, or standard output for None. Construct it before the work starts.

    `inputs` are all the files that it derives from. `sources` identify it: paths, or a label such as "demo".
    Without `sources`, the file is updated in place and keeps its identity. The constructor raises InputError
    if `path` is an input, or, unless `force`, a file of another kind or from other sources.
    """

    path: Path | None
    kind: OutputKind
    sources: Sequence[Path | str] = ()
    inputs: Sequence[StrPath | None] = ()
    force: bool = False

    def __post_init__(self) -> None:
        if self.path is None:
            return
        if self.path.is_dir():
            raise InputError(f"{self.path} is a directory: name a file to write")
        if not self.path.is_file():
            return
        refuse_overwrite(self.path, self.inputs)
        if not self.force and self.path.stat().st_size and (conflict := self._find_conflict(self.path)):
            raise InputError(f"{self.path} {conflict}, or give --force to replace it")

    @property
    def source_meta_element(self) -> str:
        """The source as HTML, for file systems without extended attributes. It hashes no absolute path."""
        return f'<meta name="pace-source" content="{" ".join(self._compute_digests()[0])}">'

    @contextmanager
    def open(self, mode: str = "w") -> Iterator[IO[Any]]:
        """Like `atomic_write`. Standard output is restricted too, if it is redirected to an empty file."""
        if self.path is None:
            with suppress(OSError):
                status = os.fstat(descriptor := sys.stdout.fileno())
                if stat.S_ISREG(status.st_mode) and not status.st_size:
                    target = Path(f"/dev/fd/{descriptor}")
                    os.fchmod(descriptor, status.st_mode & compute_max_mode(target, self.inputs))
                    self.write_source_tag(descriptor)
            yield sys.stdout.buffer if "b" in mode else sys.stdout
            return
        max_mode = compute_max_mode(self.path, self.inputs)
        create_directories(self.path.resolve().parent, max_mode)
        with atomic_write(self.path, mode, max_mode=max_mode) as file:
            self.write_source_tag(file.fileno())
            yield file

    def write_source_tag(self, file: int | Path) -> None:
        """Store the sources on `file`, a descriptor or path, if its file system supports that."""
        lines = (" ".join(digests[:_MAX_TAGGED_SOURCES]) for digests in self._compute_digests())
        tag = "\n".join(lines).encode() if self.sources else _read_source_tag(self.path)
        with suppress(OSError, AttributeError):  # only Linux has os.setxattr
            os.setxattr(file, SOURCE_ATTRIBUTE, tag)

    def _find_conflict(self, path: Path) -> str:
        """Return why the existing file `path` is unrelated and a remedy, or "" if it may be replaced."""
        if self.kind.pattern is None:
            return "exists: give another --subject, --session, --task or --run"
        if path.resolve().name == "gaze.csv" and path.resolve().with_name("frames.bin").exists():
            return "is a recording's live gaze: choose another name with -o"
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if not re.match(self.kind.pattern, head, re.DOTALL):
            return f"exists and is not {self.kind.description}: choose another name with -o"
        tag = _read_source_tag(path) or b"\n".join(_EMBEDDED_TAG.findall(head))
        digests = {digest.encode() for digests in self._compute_digests() for digest in digests}
        if self.sources and tag and not any(digests.issuperset(line.split()) for line in tag.splitlines()):
            return "was made from another source: choose another name with -o"
        return ""

    def _compute_digests(self) -> list[list[str]]:
        """Hash the sources' paths relative to the output, and their absolute paths. Either list identifies
        them, so the output can be moved with its sources or without."""
        directory = self.path.resolve().parent if self.path else Path.cwd()
        # A pipe has another path in each run.
        sources = ["pipe" if isinstance(each, Path) and each.is_fifo() else each for each in self.sources]
        absolute = [each.resolve() if isinstance(each, Path) else f"<{each}>" for each in sources]
        relative = [os.path.relpath(each, directory) if isinstance(each, Path) else each for each in absolute]
        return [
            [hashlib.sha256(os.fsencode(name)).hexdigest()[:12] for name in names]
            for names in (relative, absolute)
        ]


def refuse_overwrite(output: StrPath, inputs: Sequence[StrPath | None]) -> None:
    """Raise InputError if `output` is one of `inputs`, under any name or link."""
    for source in inputs if Path(output).is_file() else ():
        if source is not None and Path(source).exists() and Path(output).samefile(source):
            raise InputError(f"writing {output} would overwrite the input {source}: choose another name")


def compute_max_mode(output: Path, inputs: Sequence[StrPath | None]) -> int:
    """Return the widest mode for a new file at `output` that gives nobody more access than to each input.

    A directory above an input counts too, unless it is also above `output` and so protects both.
    """
    output_directories = output.resolve().parents
    parent = next(directory for directory in output_directories if directory.exists()).stat()
    output_gid = parent.st_gid if parent.st_mode & stat.S_ISGID else os.getegid()
    max_mode = 0o766
    for path in (Path(each) for each in inputs if each is not None and Path(each).exists()):
        directories = set(path.resolve().parents).difference(output_directories) if path.is_file() else ()
        for status in map(Path.stat, (path, *directories)):
            group, other = status.st_mode >> 3 & 0o7, status.st_mode & 0o7
            if stat.S_ISDIR(status.st_mode):
                group, other = (0o7 if bits & stat.S_IXOTH else 0 for bits in (group, other))
            other &= group
            max_mode &= 0o700 | (group if status.st_gid == output_gid else other) << 3 | other
    return max_mode


def create_directories(directory: Path, max_file_mode: int) -> None:
    """Create `directory` and its missing parents, searchable only by those who may read the files."""
    for path in (*reversed(directory.parents), directory):
        if not path.exists():
            path.mkdir(max_file_mode | (max_file_mode & 0o044) >> 2, exist_ok=True)


def _read_source_tag(path: Path | None) -> bytes:
    with suppress(OSError, AttributeError):
        return os.getxattr(path or "", SOURCE_ATTRIBUTE)
    return b""
