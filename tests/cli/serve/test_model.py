import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict

from rljob import Policy, spaces
from rljob.envs.agents import AgentSpaces
from rljob.policies.memories import Episode
from rljob.policies.planning import plan
from rljob_cli.serve.model import Lane, Model
from tests.support import job

VECTOR = Box(-1, 1, (2,))


@pytest.mark.parametrize("seen", [VECTOR, Dict(near=VECTOR, far=VECTOR)])
@pytest.mark.parametrize("action_connectors", [[], [{"name": "UnbatchActions"}]])
def test_a_games_agents_get_the_actions_that_policy_gives_them(seen, action_connectors):
    network = {"agentId": True, "centralCritic": True, "core": {"type": "lstm", "size": 8}}
    made = job(algorithm={"ppo": {}}, model=network, connectors={"action": action_connectors})
    policies = plan(made, dict.fromkeys("abc", AgentSpaces(seen, VECTOR)), state=VECTOR)[1]
    torch.nn.init.normal_(policies["default"].network.policy.outputs.weight)
    model, policy = Model(policies["default"]), Policy(policies)
    lanes = [Lane(Episode), Lane(Episode)]
    for places in ([0, 2], [1, 2], [0, 1]):
        observations = [seen.sample() for _ in places]
        parts = spaces.stack(seen, observations)
        tensors = (
            {"observation": parts}
            if seen is VECTOR
            else {f"observation.{key}": part for key, part in parts.items()}
        )
        tensors |= {"agent": np.array(places), "reward": np.float32([1, 2])}
        agents = ["abc"[place] for place in places]
        wanted = policy.act_batch(observations, agent_ids=agents, rewards=[1, 2])
        np.testing.assert_array_equal(model.act([tensors], lanes, False)["action"], wanted)
