"""The target of a categorical critic (Bellemare et al. 2017)."""

import torch
from torch import Tensor


def projected(probabilities: Tensor, values: Tensor, largest: float) -> Tensor:
    """[N, atoms]: each probability is shared between the two atoms on either side of its value.

    The atoms lie evenly from -`largest` to `largest`.
    """
    assert probabilities.shape == values.shape
    last = values.shape[-1] - 1
    places = (values.clamp(-largest, largest) / largest + 1) * (last / 2)
    below = places.floor().nan_to_num().clamp(0, last - 1)
    above = probabilities * (places - below)
    shared = torch.zeros_like(values).scatter_add(-1, below.long(), probabilities - above)
    return shared.scatter_add(-1, below.long() + 1, above)
