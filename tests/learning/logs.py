"""Datasets of the tiny environments, written by rules."""

import optree

from rljob import spaces
from rljob.data.datasets import minari_folders
from rljob.envs.agents import AgentSpaces


def write_log(folder, env, rule, episodes):
    """`rule` takes the environment and its observation. Returns the manifest's `dataset`."""
    agent = AgentSpaces(env.observation_space, env.action_space)

    def episode(seed):
        seen, steps = [env.reset(seed=seed)[0]], []
        while not (steps and any(steps[-1][2:])):
            observation, *outcome, _ = env.step(action := rule(env, seen[-1]))
            seen.append(observation)
            steps.append((action, *outcome))
        actions, *rest = map(list, zip(*steps, strict=True))
        arrays = optree.tree_map(
            lambda leaf: leaf.tolist() if leaf.dtype == object else leaf,
            list(map(spaces.stack, agent, (seen, actions))),
        )
        names = ("observations", "actions", "rewards", "terminations", "truncations")
        return dict(zip(names, [*arrays, *rest], strict=True))

    folder.mkdir()
    minari_folders.write(folder, "log-v0", agent, map(episode, range(episodes)))
    return {"uri": str(folder)}
