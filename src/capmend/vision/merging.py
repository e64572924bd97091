"""Token merging: between layers, fold together the patches that are alike and little attended."""

import numpy as np

# By twelfths of the tower's depth, how many of every 196 tokens go. Early merges cost the most accuracy,
# and late ones save the least time.
SCHEDULE = {2: 8, 3: 16, 4: 16, 5: 16, 6: 16, 7: 14, 8: 10}


def merge_counts(layers: int, tokens: int) -> dict[int, int]:
    """How many tokens to merge after each layer."""
    return {twelfth * layers // 12: count * tokens // 196 for twelfth, count in SCHEDULE.items()}


def merge(
    tokens: np.ndarray, sizes: np.ndarray, drawn: np.ndarray, cosines: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge up to `count` tokens into their neighbours, in place.

    A merge costs what Ward's method says, with the attention that a token drew as its mass.
    Returns the remaining tokens, their sizes in patches, and where each old token now is.
    """
    cost = (1 - cosines) * (drawn[:, None] * drawn / (drawn[:, None] + drawn + 1e-12))
    np.fill_diagonal(cost, np.inf)
    partners = cost.argmin(axis=1)
    target = np.arange(len(tokens))
    grown: set[int] = set()
    for i in np.argsort(cost.min(axis=1), kind="stable"):
        j = partners[i]
        if count == 0:
            break
        if i in grown or target[j] != j:
            continue
        tokens[j] += (tokens[i] - tokens[j]) * (sizes[i] / (sizes[i] + sizes[j]))
        sizes[j] += sizes[i]
        target[i] = j
        grown.add(j)
        count -= 1
    kept, moved = np.unique(target, return_inverse=True)
    return tokens[kept], sizes[kept], moved
