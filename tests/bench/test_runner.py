import json
import sys

import pytest
from typer.testing import CliRunner

from bench import cases
from bench.__main__ import app

# The first measure contains rich and mathtext markup, which must be printed literally.
PASSING_CASE = """
from bench.report import Row

def run(options):
    assert options.quick and not any(options.work.iterdir())
    (options.work / "temporary-file").touch()
    return [
        Row("Compared [b] $x^$", "ms", 2.0, "Installed peer", 5.0, simulated=True),
        Row("Not compared", "ms", float("nan"), "Missing peer"),
    ]
"""
FAILING_CASE = "def run(options):\n    raise OSError('broken')"


@pytest.fixture
def run_benchmarks(tmp_path, monkeypatch):
    """Return a function that runs the suite on three small cases, the second of which fails."""
    sources = {"a_pass": PASSING_CASE, "b_fail": FAILING_CASE, "c_pass": PASSING_CASE}
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.setattr(cases, "__path__", [str(tmp_path)])
    yield lambda *arguments: CliRunner().invoke(app, ["--quick", "--out", str(tmp_path / "out"), *arguments])
    for name in sources:
        sys.modules.pop(f"bench.cases.{name}", None)


@pytest.mark.slow
def test_failing_case_sets_the_exit_status_and_the_other_cases_still_run(run_benchmarks, tmp_path):
    result = run_benchmarks()
    assert result.exit_code == 1
    document = json.loads((tmp_path / "out" / "results.json").read_text())
    assert set(document) == {"date", "quick", "real_data", "hardware", "versions", "peer_versions", "cases"}
    assert set(document["cases"][0]) == {"case", "rows", "seconds", "error"}
    assert [case["error"] for case in document["cases"]] == ["", "OSError: broken", ""]
    compared, not_compared = document["cases"][2]["rows"]
    assert set(compared) == {"measure", "unit", "ours", "peer", "theirs", "simulated", "ratio"}
    assert (compared["ratio"], not_compared["ratio"], not_compared["ours"]) == (2.5, None, None)
    assert document["hardware"]["cores"] >= 1
    assert "numpy" in document["versions"]
    assert sorted(path.name for path in (tmp_path / "out").glob("*.svg")) == ["a_pass.svg", "c_pass.svg"]
    for text in ("Compared [b] $x^$ (simulated)", "2.50×", "absent", "FAILED: OSError: broken"):
        assert text in result.stdout


def test_only_and_skip_select_cases_by_name(run_benchmarks):
    assert run_benchmarks("--list", "--skip", "b_fail").stdout.split() == ["a_pass", "c_pass"]
    result = run_benchmarks("--only", "c_pass")
    assert result.exit_code == 0
    assert "c_pass" in result.stdout
    assert "a_pass" not in result.stdout


def test_unknown_case_name_is_a_usage_error_that_lists_the_cases(run_benchmarks):
    result = run_benchmarks("--only", "missing")
    assert result.exit_code == 2
    assert "a_pass, b_fail, c_pass" in result.stderr
