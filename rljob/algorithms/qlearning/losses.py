"""Reading Q-values."""

from torch import Tensor


def pick(values: Tensor, index: Tensor) -> Tensor:
    """The value [...] of each action [...] among values [..., actions]."""
    return values.gather(-1, index.unsqueeze(-1)).squeeze(-1)
