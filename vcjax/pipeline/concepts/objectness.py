"""Which concepts are of the object, and which of its background, guessed without labels."""

import numpy as np


def guess(maps, dictionary):
    return np.bincount(np.concatenate([np.unique(m) for m in maps]), minlength=len(dictionary)) / len(maps)
