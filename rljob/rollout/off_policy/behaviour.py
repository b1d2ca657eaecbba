"""How seldom the log's policy made each choice, as a network learns it from the log.

As a feature of Q, the reciprocal of that chance removes the bias of a fit that is too simple
(Bang and Robins 2005). It also shows where the log has nothing to say about a choice.
"""

import copy
from itertools import count

import numpy as np
import torch
from torch import nn

from rljob.rollout.off_policy.replaying import Replayed
from rljob.rollout.off_policy.steps import Steps

_WIDTH, _BATCH, _RATE = 64, 256, 3e-3
_UPDATES_AT_ONCE, _MOST_ROUNDS, _PATIENCE = 50, 100, 4
_MOST_ROWS, _HELD_OUT = 200_000, 5
_LEAST_CHANCE = 1e-4


def rarities(steps: Steps, replayed: Replayed) -> tuple[np.ndarray, np.ndarray]:
    """For each row, of the logged choice and of the policy's. A uniform log gives 1."""
    known = np.unique(replayed.own_choices[steps.row])

    def classes(choices: np.ndarray) -> torch.Tensor:
        places = np.where(np.isin(choices, known), np.searchsorted(known, choices), len(known))
        return torch.from_numpy(places)

    chosen = np.random.default_rng(0).permutation(steps.row)[:_MOST_ROWS]
    seen = torch.from_numpy(replayed.seen[chosen])
    mean, deviation = seen.mean(0), seen.std(0).clamp(min=1e-30)
    network = _trained((seen - mean) / deviation, classes(replayed.choice[chosen]), len(known) + 1)
    parts = []
    for start in range(0, len(replayed.choice), _MOST_ROWS // 10):
        rows = slice(start, start + _MOST_ROWS // 10)
        with torch.no_grad():
            standard = (torch.tensor(replayed.seen[rows]) - mean) / deviation
            chances = network(standard.clamp(-1e3, 1e3)).softmax(1).clamp(min=_LEAST_CHANCE)
        both = classes(np.c_[replayed.choice[rows], replayed.own_choices[rows, 0]])
        parts.append(1 / len(known) / chances.gather(1, both).numpy())
    logged, own = np.concatenate(parts).T
    return logged, own


def _trained(inputs: torch.Tensor, labels: torch.Tensor, classes: int) -> nn.Module:
    """It stops when it no longer gets better on rows that it is not trained on."""
    held, loss = len(inputs) // _HELD_OUT, nn.functional.cross_entropy
    with torch.random.fork_rng([]), torch.enable_grad():
        torch.manual_seed(0)
        hidden = nn.Linear(inputs.shape[1], _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU()
        network = nn.Sequential(*hidden, nn.Linear(_WIDTH, classes))
        optimizer = torch.optim.Adam(network.parameters(), _RATE, fused=True)
        best, least, best_round = network, float("inf"), 0
        for number in count():
            with torch.no_grad():
                if (now := float(loss(network(inputs[:held]), labels[:held]))) < least:
                    best, least, best_round = copy.deepcopy(network), now, number
            if number - best_round >= _PATIENCE or number == _MOST_ROUNDS:
                break
            for rows in torch.randint(held, len(inputs), (_UPDATES_AT_ONCE, _BATCH)):
                optimizer.zero_grad()
                loss(network(inputs[rows]), labels[rows]).backward()
                optimizer.step()
    return best
