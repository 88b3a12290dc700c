"""The array types that every layer shares."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Labels = NDArray[np.int8]
LogOdds = NDArray[np.float32]
