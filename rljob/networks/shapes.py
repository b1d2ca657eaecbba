"""Whether a network may let its data decide the shapes that it computes with."""

import torch
from torch import Tensor


def may_vary(tensor: Tensor) -> bool:
    """It saves work on a CPU. A GPU would have to be waited for, and a graph has fixed shapes."""
    return tensor.is_cpu and not torch.compiler.is_compiling()
