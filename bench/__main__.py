"""`python -m bench`: run the benchmarks in `bench/cases/`."""

import os
import pkgutil
import sys
import tempfile
import time
import traceback
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from bench import cases
from bench.output import print_table, save_results
from bench.report import CaseResult, Options

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def list_case_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(cases.__path__)]


def run_case(name: str, options: Options) -> CaseResult:
    start_time = time.monotonic()
    try:
        with redirect_stdout(sys.stderr):
            rows = import_module(f"{cases.__name__}.{name}").run(options)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        return CaseResult(name, [], time.monotonic() - start_time, f"{type(error).__name__}: {error}")
    return CaseResult(name, rows, time.monotonic() - start_time)


def _validate_case_names(names: list[str] | None) -> list[str] | None:
    if unknown := set(names or []) - set(list_case_names()):
        raise typer.BadParameter(
            f"no benchmark is named {min(unknown)!r}: use {', '.join(list_case_names())}"
        )
    return names


@app.command()
def main(
    quick: Annotated[bool, typer.Option("--quick", help="Only check that each benchmark runs.")] = False,
    data_directory: Annotated[
        Path | None,
        typer.Option(
            "--data", exists=True, file_okay=False, resolve_path=True, help="Directory of real recordings."
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", callback=_validate_case_names, help="Run only this; repeatable."),
    ] = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", callback=_validate_case_names, help="Skip this; repeatable."),
    ] = None,
    output_directory: Annotated[
        Path, typer.Option("--out", file_okay=False, help="Output directory for results.json and the plots.")
    ] = Path("bench/results"),
    profile_directory: Annotated[
        Path | None,
        typer.Option(
            "--profiles", file_okay=False, resolve_path=True, help="Cache directory for trained profiles."
        ),
    ] = None,
    list_names: Annotated[bool, typer.Option("--list", help="Print the benchmarks' names.")] = False,
) -> None:
    """Measure PACE's speed and accuracy against its peers."""
    names = [name for name in dict.fromkeys(only or list_case_names()) if name not in (skip or [])]
    if list_names:
        print(*names, sep="\n")
        return
    # As in the `pace` command. Workers inherit it, so busy-waiting BLAS threads add to no one's CPU time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    output_directory.mkdir(parents=True, exist_ok=True)
    results = []
    with tempfile.TemporaryDirectory(prefix="pace-bench-") as shared_directory:
        profile_directory = profile_directory or Path(shared_directory)
        for name in names:
            print(f"Running {name}", file=sys.stderr)
            with tempfile.TemporaryDirectory(prefix="pace-bench-") as work_directory:
                options = Options(quick, data_directory, Path(work_directory), profile_directory)
                results.append(run_case(name, options))
            print_table(results[-1])
            save_results(results, output_directory, quick, real_data=data_directory is not None)
    print(f"Wrote {output_directory}", file=sys.stderr)
    if failed_cases := [result.case for result in results if result.error]:
        sys.exit(f"Failed: {', '.join(failed_cases)}")


if __name__ == "__main__":
    app(prog_name="python -m bench")
