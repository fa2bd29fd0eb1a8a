"""NumPy array aliases. Each use states the shape and the unit."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
Float32Array = NDArray[np.float32]  # observations, features and pixel patches
