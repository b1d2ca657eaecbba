import torch
from torch import Tensor


def expectile_loss(errors: Tensor, expectile: float | Tensor) -> Tensor:
    """Its mean is least where the estimate is that expectile. `errors` are target - estimate."""
    return (expectile - (errors < 0).to(errors.dtype)).abs() * errors.square()


def advantage_weights(advantages: Tensor, beta: float | Tensor, limit: float) -> Tensor:
    return torch.exp(beta * advantages).clamp(max=limit)
