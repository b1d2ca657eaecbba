"""Choosing the device that a network runs on.

`auto` goes by a count of operations and not by a timing, so that all learners choose alike and a
run repeats. The limits follow from a core's 50 GFLOP/s; `benchmarks gpu` times both choices.
"""

import logging
import os
import re
from collections.abc import Callable, Collection, Mapping

import torch

from rljob.errors import InputError
from rljob.policies.torch_policy import TorchPolicy
from rljob.spec.job import Spec

log = logging.getLogger(__name__)

# A core does this in 4 ms, which is about what it takes to launch an update's kernels.
_LEAST_UPDATE_FLOPS = 2e8
# A core does this in 1 ms, which is about what a pass on a GPU takes with its two transfers.
_LEAST_PASS_FLOPS = 5e7
# Processes take a GPU in turns, so each pass also waits for the learner, and the learner for it.
_LEAST_SHARED_PASS_FLOPS = 1e9
# Each holds a CUDA context of some 500 MB. Central inference serves more.
_MOST_SHARING_ACTORS = 4


def for_learner(spec: Spec, policies: Collection[TorchPolicy], rank: int) -> torch.device:
    def pays() -> bool:
        # Critics do not act, so only their parameters show them.
        sizes = [sum(each.numel() for each in policy.network.parameters()) for policy in policies]
        per_step = max(2 * max(sizes), *map(_flops, policies))
        batch = spec.algorithm.settings.share(spec.learner.replicas).batch_size
        # A graph leaves almost nothing to launch.
        return bool(spec.learner.cuda_graphs) or 3 * per_step * batch >= _LEAST_UPDATE_FLOPS

    device = _choose(spec.learner.device, "learner.device", pays, rank)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def for_actor(
    spec: Spec,
    lanes: Mapping[TorchPolicy, int],
    beside_learner: bool,
    simulator_has_gpu: bool = False,
) -> torch.device:
    def pays() -> bool:
        if simulator_has_gpu:
            return True
        flops = sum(_flops(policy) * count for policy, count in lanes.items())
        if not beside_learner or spec.learner.device == "cpu":
            return flops >= _LEAST_PASS_FLOPS and (few or not beside_learner)
        return flops >= _LEAST_SHARED_PASS_FLOPS and few

    few = spec.actors.total <= _MOST_SHARING_ACTORS
    return _choose(spec.actors.device, "actors.device", pays, rank=0)


def describe(device: torch.device) -> str:
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type


def _choose(name: str, field: str, pays: Callable[[], bool], rank: int) -> torch.device:
    """Learners that share a machine take its GPUs in turn."""
    is_given = name != "cpu" and bool(os.environ.get("RLJOB_HAS_GPU"))
    if is_given:
        _require_the_pods_gpu(field)
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError(f"{field} is cuda, but torch finds no CUDA device on this machine")
    if name == "cpu" or (name == "auto" and not (torch.cuda.is_available() and pays())):
        return torch.device("cpu")
    device = torch.device("cuda", rank % torch.cuda.device_count())
    if not _has_kernels_for(device):
        lack = (
            f"torch {torch.__version__} has no kernels for {torch.cuda.get_device_name(device)}, "
            f"only for {', '.join(torch.cuda.get_arch_list())}"
        )
        if name == "cuda" or is_given:
            raise InputError(f"{lack}: use another build of torch, or set {field} to cpu")
        log.warning("%s, so the CPU is used", lack)
        return torch.device("cpu")
    # Or convolutions and LSTMs would round their float32 inputs to 11 bits.
    torch.backends.cudnn.allow_tf32 = False
    return device


def _has_kernels_for(device: torch.device) -> bool:
    """A binary serves later cards of its major version, and the driver compiles PTX for any later.

    ROCm names its architectures otherwise, and is trusted.
    """
    major, minor = torch.cuda.get_device_capability(device)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(
        (int(first), int(second)) <= (major, minor) and (kind == "compute" or int(first) == major)
        for kind, first, second in built
    )


def _require_the_pods_gpu(field: str) -> None:
    if not (torch.version.cuda or torch.version.hip):
        raise InputError(
            f"the pod has a GPU, but torch {torch.__version__} was built without CUDA: "
            f"use an image with a CUDA build, or set {field} to cpu"
        )
    try:
        torch.cuda.init()
    except RuntimeError as error:
        # As a fault of the machine, since another node may have a driver that works.
        raise RuntimeError(
            f"the pod has a GPU, but the CUDA driver does not serve torch {torch.__version__}: "
            f"{error}\nCUDA 13 needs driver 580 or later, and its libcuda on LD_LIBRARY_PATH"
        ) from None


def _flops(policy: TorchPolicy) -> int:
    """Of acting in one lane."""
    # Imported late, since it takes a second and a machine with no GPU never needs it.
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        policy.act(policy.blank_inputs(1), explore=False)
    return int(counter.get_total_flops())
