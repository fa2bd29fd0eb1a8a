"""The classic gaze mapping: a polynomial fitted by least squares."""

import itertools

import numpy as np


def predict_polynomial(
    rows: np.ndarray, targets: np.ndarray, test_rows: np.ndarray, degree: int
) -> np.ndarray:
    """Regress (n, 2) `targets` on all monomials of (n, columns) `rows` up to `degree`, and return the (m, 2)
    predictions for (m, columns) `test_rows`."""
    standardised = (np.vstack([rows, test_rows]) - rows.mean(axis=0)) / rows.std(axis=0)
    factors = np.vstack([np.ones(len(standardised)), standardised.T])
    terms = np.prod(list(itertools.combinations_with_replacement(factors, degree)), axis=1).T
    return terms[len(rows) :] @ np.linalg.lstsq(terms[: len(rows)], targets)[0]
