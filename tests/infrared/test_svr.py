import numpy as np
import pytest
from sklearn.svm import SVR

from pace_core.infrared import svr
from pace_core.infrared.svr import KERNELS, Svr, SvrParameters, fit_svr, select_parameters


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("linear", 2 * 1 - 3 * -1 + 7),
        ("poly", 2 * 1.5**3 - 3 * 0.5**3 + 7),
        ("rbf", 2 * np.exp(-0.5 * 4) - 3 * np.exp(-0.5 * 9) + 7),
    ],
)
def test_prediction_matches_hand_calculation(kernel, expected):
    # The standardised input is (1, 2): its dot products are 1 and -1, and its squared distances 4 and 9.
    mean, scale, support = np.array([10.0, 20]), np.array([2.0, 4]), np.array([[1.0, 0], [1, -1]])
    fitted = Svr(SvrParameters(kernel, gamma=0.5), mean, scale, support, np.array([2.0, -3]), 7)
    assert fitted.predict(np.array([[12.0, 28]])) == pytest.approx([expected])


@pytest.mark.parametrize("kernel", KERNELS)
def test_fit_matches_scikit_learn_on_standardised_data(kernel):
    rows = np.random.default_rng(0).normal(size=(150, 3))
    rows -= rows.mean(axis=0)
    outputs = np.sin(rows[:, 0]) + rows[:, 1] * rows[:, 2]
    outputs = (outputs - outputs.mean()) / outputs.std()
    scale, parameters = np.array([1, 10, 100]), SvrParameters(kernel, 0.5, epsilon=0.2, gamma=0.3, degree=2)
    fitted = fit_svr(rows * scale + 5, 40 * outputs - 300, parameters, scale)
    reference = SVR(kernel=kernel, C=0.5, epsilon=0.2, gamma=0.3, degree=2, coef0=1, tol=0.005)
    expected = 40 * reference.fit(rows, outputs).predict(rows + 0.1) - 300
    assert fitted.predict((rows + 0.1) * scale + 5) == pytest.approx(expected, abs=0.8)


def test_search_retains_each_improvement_and_never_tests_on_a_training_group(monkeypatch):
    groups = np.repeat([3, 10, 11, 20, 21, 40], 4)

    def fit_constant(rows, outputs, parameters, scale):
        assert len(rows) == 16 and set(np.unique(rows, return_counts=True)[1]) == {4}
        error = 1 + abs(parameters.degree - 4) + abs(parameters.epsilon - 0.003) + abs(parameters.cost - 1)
        return Svr(parameters, np.zeros(1), scale, np.zeros((1, 1)), np.zeros(1), -error)

    monkeypatch.setattr(svr, "fit_svr", fit_constant)
    result = select_parameters(groups[:, None], np.zeros(24), groups, "poly", np.ones(1))
    assert result == (1, SvrParameters("poly", cost=1, epsilon=0.003, degree=4))
