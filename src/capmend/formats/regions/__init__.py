"""Region features that another tool extracted. Each module reads one layout."""

from collections.abc import Callable

import numpy as np

MAX_BYTES = 64 * 2**20  # of one image's features; 100 boxes of 2,048 floats take under 1 MB

# An image's id or file stem, and a function that reads its (regions, dim), which a repeated import skips.
Regions = tuple[str, Callable[[], np.ndarray]]
