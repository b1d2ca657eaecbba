"""The world model's Jacobian error on a known system, and the memory that a large fit takes."""

import argparse
import resource
import time

import torch
from torch import Tensor

from rljob.world import WorldModel

_TRIED = 200


class Waves:
    """(r, s′) = (0, s) + 0.1 · sin((s, a) · W), with a random W."""

    def __init__(self, state_size: int, action_size: int) -> None:
        self._sizes, inputs = (state_size, action_size), state_size + action_size
        self._weights = torch.randn(inputs, 1 + state_size) / inputs**0.5

    def __call__(self, states: Tensor, actions: Tensor) -> Tensor:
        waves = torch.sin(torch.cat([states, actions], dim=-1) @ self._weights)
        return torch.nn.functional.pad(states, (1, 0)) + 0.1 * waves

    def transitions(self, count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        states, actions = (
            torch.randn(count, self._sizes[0]),
            2 * torch.rand(count, self._sizes[1]) - 1,
        )
        outcomes = self(states, actions)
        return states, actions, outcomes[:, 0], outcomes[:, 1:]


def jacobian_errors(seed: int) -> tuple[float, float]:
    """The root mean square over the elites and new points: of the rollout and gradient models."""
    torch.manual_seed(seed)
    system, world = Waves(8, 3), WorldModel(8, 3)
    world.fit(*system.transitions(500))
    points = system.transitions(_TRIED)[:2]
    truth = torch.cat(torch.vmap(torch.func.jacrev(system, (0, 1)))(*points), dim=-1)
    assert world.gradient
    rollout, gradient = (
        float((model.jacobian(*points).detach()[model.elites] - truth).square().mean().sqrt())
        for model in (world.rollout, world.gradient)
    )
    return rollout, gradient


def main(_: argparse.Namespace) -> None:
    torch.set_num_threads(1)
    for seed in range(5):
        rollout, gradient = jacobian_errors(seed)
        print(
            f"seed {seed}: rollout model {rollout:.4f}, gradient model {gradient:.4f}", flush=True
        )
    # Later epochs take no more memory than the first.
    world = WorldModel(17, 6, members=7, elites=5, width=200, batch_size=256, max_epochs=1)
    start = time.monotonic()
    world.fit(*Waves(17, 6).transitions(100_000))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"100,000 transitions: {time.monotonic() - start:.0f} s, at most {peak:.0f} MiB resident")
