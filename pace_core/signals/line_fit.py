"""Least-squares lines through periods, compiled by numba. Import it through `stationary.load_line_fit`."""

import numba
import numpy as np


def _fit_lines(times: np.ndarray, values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return, as (periods, columns), the value at each period's end of a line fitted to each column.

    `times`, (n,), and `bounds`, (periods, 2) of start and end, are ascending seconds. Rows of `values`,
    (n, columns), that are not finite are skipped.
    """
    column_count = values.shape[1]
    fitted, sum_ty = np.zeros((len(bounds), column_count)), np.zeros(column_count)
    row = 0
    for period in range(len(bounds)):
        while row < len(times) and times[row] < bounds[period, 0]:
            row += 1
        row_count, sum_t, sum_tt, sum_y = 0, 0.0, 0.0, fitted[period]
        sum_ty[:] = 0
        while row < len(times) and times[row] <= bounds[period, 1]:
            is_finite = True
            for column in range(column_count):
                is_finite &= np.isfinite(values[row, column])
            if is_finite:
                t = times[row] - bounds[period, 1]
                row_count, sum_t, sum_tt = row_count + 1, sum_t + t, sum_tt + t * t
                for column in range(column_count):
                    sum_y[column] += values[row, column]
                    sum_ty[column] += values[row, column] * t
            row += 1
        mean_t = sum_t / row_count
        scatter_t = sum_tt - sum_t * mean_t
        for column in range(column_count):
            mean_y = sum_y[column] / row_count
            slope = (sum_ty[column] - mean_y * sum_t) / scatter_t if scatter_t > 1e-12 else 0.0
            fitted[period, column] = mean_y - slope * mean_t
    return fitted


try:
    fit_lines = numba.njit(cache=True, nogil=True, error_model="numpy")(_fit_lines)
except RuntimeError:  # neither the package's directory nor the user's cache is writable
    fit_lines = numba.njit(nogil=True, error_model="numpy")(_fit_lines)
