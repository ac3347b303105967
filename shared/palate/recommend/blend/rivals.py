"""Which other candidates a liked item is compared with."""

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compiling import kernel
from palate.kernels.simd import Singles
from palate.recommend.blend.lessons import RIVALS

# Rivals are drawn by a flattened softmax, so that the hard ones come up most but not alone.
FLATTENING = 0.7


@kernel
def draw_rivals(
    scores: Singles, liked: int, seed: float, places: NDArray[np.int64], offsets: Singles
) -> None:
    """Write the liked place, then RIVALS others, each with the log of how many it stands for.

    The draws are evenly spaced through the odds, from a `seed` below 1. It uses up `scores`.
    """
    scores[liked] = best = -np.inf
    for score in scores:
        best = max(best, score)
    total = 0.0
    for place in range(len(scores)):
        scores[place] = np.exp(FLATTENING * (scores[place] - best))
        total += scores[place]
    places[0], offsets[0] = liked, 0
    drawn, passed = 0, 0.0
    for place in range(len(scores)):
        passed += scores[place]
        while drawn < RIVALS and (drawn + seed) / RIVALS * total < passed:
            drawn += 1
            places[drawn], offsets[drawn] = place, -np.log(RIVALS * scores[place] / total)
