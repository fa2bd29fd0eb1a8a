import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from pace_core.signals import line_fit


@pytest.mark.parametrize(
    "fit_lines", [line_fit.fit_lines, line_fit._fit_lines], ids=["compiled", "interpreted"]
)
def test_lines_match_polyfit_and_skip_rows_that_are_not_finite(fit_lines):
    rng = np.random.default_rng(0)
    times, values = 1e6 + np.cumsum(rng.uniform(0.02, 0.05, 30)), rng.normal(size=(30, 3))
    values[3, 1], values[20, 2] = np.nan, np.inf
    bounds = np.array(
        [[times[0], times[8]], [times[10], times[10] + 0.01], [times[12] + 0.001, times[29] + 0.1]]
    )
    expected = [
        np.polyfit(times[rows] - end_s, values[rows], 1)[1]
        for rows, end_s in ((np.r_[0:3, 4:9], bounds[0, 1]), (np.r_[13:20, 21:30], bounds[2, 1]))
    ]
    np.testing.assert_allclose(fit_lines(times, values, bounds), [expected[0], values[10], expected[1]])


@pytest.mark.slow
def test_lines_are_fitted_where_no_cache_is_writable(tmp_path):
    shutil.copy(line_fit.__file__, tmp_path)
    blocker = tmp_path / "__pycache__"
    blocker.touch()  # a file at the directory's path stops even root
    script = "import line_fit, numpy as n; print(line_fit.fit_lines(n.arange(2.), n.eye(2), n.eye(2)[1:]))"
    environment = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocker))
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert output.split() == [b"[[0.", b"1.]]"]
