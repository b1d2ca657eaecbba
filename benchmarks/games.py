"""Self-play and centralised critics, on the examples. Each command trains, and prints a table."""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import rljob

EXAMPLES = Path(__file__).parents[1] / "examples"
_NAIVE = {"selfPlay.poolSize": 0, "selfPlay.opponents": [{"name": "random", "share": 0}]}
_POOL = {"selfPlay.opponents": [{"name": "random", "share": 0}]}
_STAGES, _SAMPLES = 10, 2000


def train(example: str, out: Path, changes: dict[str, Any]) -> rljob.Run:
    job, begun = EXAMPLES / f"{example}.yaml", (out / "job.yaml").exists()
    return rljob.train(job, set=changes, out=out, resume=begun, single_process=True, quiet=True)


def board_game(example: str, folder: Path, seed: int) -> None:
    """The saved policy plays 1,000 games in each seat against each of the example's opponents."""
    run = train(example, folder, {"seed": seed})
    assert run.result is not None
    print(f"seed {seed}, {run.result.seconds:.0f} s:", run.evaluate(2000)["opponents"], flush=True)


def exploitability(policy: rljob.Policy) -> float:
    """Of the policy as it explores. Its chance of a bet is estimated in each of the 12 states."""
    import pyspiel
    from open_spiel.python.policy import TabularPolicy, python_policy_to_pyspiel_policy

    game = pyspiel.load_game("kuhn_poker")
    table = TabularPolicy(game)
    for index, state in enumerate(table.states):
        seen = {"observation": np.array(state.observation_tensor()), "action_mask": np.ones(2)}
        agents = [f"player_{state.current_player()}"] * _SAMPLES
        bets = fmean(policy.act_batch([seen] * _SAMPLES, range(_SAMPLES), agents, explore=True))
        table.action_probability_array[index] = 1 - bets, bets
    return float(pyspiel.exploitability(game, python_policy_to_pyspiel_policy(table)))


def kuhn_poker(folder: Path, seed: int) -> None:
    """The budget is raised in stages, at a constant learning rate so that cycles stay visible."""
    for name, opponents in (("pool", _POOL), ("naive", _NAIVE)):
        found = []
        for stage in range(1, _STAGES + 1):
            changes = {"seed": seed, "stop.envSteps": 20_000 * stage, **opponents}
            changes["algorithm.ppo.learningRateSchedule"] = "constant"
            train("kuhn-poker", folder / name, changes)
            found.append(exploitability(rljob.Policy.load(folder / name / "policy")))
        print(f"seed {seed}, {name}:", *(f"{each:.3f}" for each in found), flush=True)


def critics(folder: Path, seed: int) -> None:
    for central in (True, False):
        run = train("spread", folder / str(central), {"seed": seed, "model.centralCritic": central})
        mean = run.evaluate(1000)["meanReturn"]
        print(f"seed {seed}, centralCritic {central}: {mean:.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["tic-tac-toe", "connect-four", "kuhn-poker", "critics"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    sys.path.insert(0, str(EXAMPLES))
    for seed in range(arguments.seeds):
        with tempfile.TemporaryDirectory() as folder:
            if arguments.what == "kuhn-poker":
                kuhn_poker(Path(folder), seed)
            elif arguments.what == "critics":
                critics(Path(folder), seed)
            else:
                board_game(arguments.what, Path(folder), seed)


if __name__ == "__main__":
    main()
