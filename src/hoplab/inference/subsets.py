"""The part of a large data set that is drawn."""

from collections import deque

import numpy as np
import scipy.sparse

# Few enough that a hub does not fill the sample with its own neighbours.
_FANOUT = 3


def at_most(limit: int, count: int, seed: int) -> np.ndarray:
    """All numbers below `count`, or `limit` random ones, in order."""
    return np.sort(np.random.default_rng(seed).choice(count, min(limit, count), replace=False))


def connected_sample(links: scipy.sparse.csr_array, limit: int, seed: int) -> np.ndarray:
    """Spread from a random node to a few neighbours at a time. Nodes drawn apart would share no edges."""
    count = links.shape[0]
    if count <= limit:
        return np.arange(count)
    rng = np.random.default_rng(seed)
    is_taken, starts, frontier = np.zeros(count, dtype=bool), iter(rng.permutation(count)), deque[int]()
    room = limit
    while room:
        if frontier:
            node = frontier.popleft()
            reached = rng.permutation(links.indices[links.indptr[node] : links.indptr[node + 1]])
        else:
            reached = np.array([next(starts)])
        fresh = reached[~is_taken[reached]][: min(_FANOUT, room)]
        is_taken[fresh] = True
        frontier.extend(fresh)
        room -= len(fresh)
    return np.flatnonzero(is_taken)
