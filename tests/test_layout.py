import numpy as np

from pace_core import Layout

FEATURES = np.arange(40, dtype=np.float32).reshape(2, 20)


def test_directions_are_the_named_columns_or_the_first_16():
    assert Layout(direction=(19, 2)).select_directions(FEATURES).tolist() == [[19, 2], [39, 22]]
    assert Layout().select_directions(FEATURES[0]).tolist() == list(range(16))
    assert Layout().select_directions(FEATURES[0, :3]).tolist() == [0, 1, 2]


def test_features_are_the_observations_unless_described():
    assert np.array_equal(Layout().extract_features(FEATURES), FEATURES)
    assert np.array_equal(Layout(describe=np.negative).extract_features(FEATURES), -FEATURES)
