"""A benchmark's input and output types.

A benchmark is a module in `bench/cases/` with a function `run(options: Options) -> list[Row]`.
The field names of `Row` and `CaseResult` are the keys of results.json.
"""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    """The settings of one benchmark run.

    `quick` requests a smoke test of a few seconds. `data` is a directory of real recordings; if None,
    benchmarks use the simulator. `work` is an empty temporary directory. `profiles` is the cache directory
    for trained profiles; if None, `work` is used.
    """

    quick: bool
    data: Path | None
    work: Path
    profiles: Path | None = None


@dataclass(frozen=True)
class Row:
    """One measurement: `ours` is PACE's value, and `theirs` is that of `peer` in the same run.

    If `peer` is set and `theirs` is None, the peer is not installed.
    """

    measure: str
    unit: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    simulated: bool = False

    @property
    def ratio(self) -> float | None:
        """The peer's value divided by PACE's: for a cost or an error, above 1 means that PACE is better."""
        return self.theirs / self.ours if self.theirs is not None and self.ours else None


@dataclass(frozen=True)
class CaseResult:
    """The result of one benchmark. `seconds` is its wall time, and `error` is empty unless it failed."""

    case: str
    rows: list[Row]
    seconds: float
    error: str = ""
