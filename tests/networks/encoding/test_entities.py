"""Sequences and graphs, from the environment's values to a pointer's choice."""

import json

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, Graph, GraphInstance, Sequence, Text, Tuple

import rljob
from rljob import InputError, spaces
from rljob.networks.encoding.buckets import Buckets
from rljob.networks.torsos import Torso, complete
from rljob.spec.sections.agents import Model
from tests import support
from tests.cli.cluster.support import invoke
from tests.learner.small import small

NUMBER = Box(-9, 9, (1,))
SPACES = {
    "stacked": Sequence(Box(0, 1, (2, 2)), stack=True),
    "parts": Sequence(Dict(kind=Discrete(3, start=1), size=NUMBER)),
    "stacked parts": Sequence(Dict(kind=Discrete(3, start=1), size=NUMBER), stack=True),
    "pairs": Sequence(Tuple([Discrete(2), NUMBER])),
    "stacked pairs": Sequence(Tuple([Discrete(2), NUMBER]), stack=True),
    "graph": Graph(NUMBER, Discrete(2)),
    "bare graph": Graph(Discrete(4), None),
}


class Largest(gym.Env):
    """The largest of up to `most` numbers earns 1, or in a graph the node that leads to it."""

    def __init__(self, most=5, graph=False):
        self._most, self._graph, self.action_space = most, graph, Discrete(most)
        jobs = Graph(NUMBER, NUMBER) if graph else Sequence(NUMBER, stack=True)
        self.observation_space = Dict(jobs=jobs, time=NUMBER)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        count = self.np_random.integers(2, self._most + 1)
        jobs = self.np_random.uniform(0, 1, (count, 1)).astype(np.float32)
        self.best = int(jobs.argmax())
        jobs[self.best] += 0.5
        if self._graph:
            links = np.stack([self.np_random.permutation(count), np.arange(count)], 1)
            jobs, self.best = GraphInstance(jobs, jobs * 0 + 1, links), links[self.best, 0]
        self.seen = {"jobs": jobs, "time": np.zeros(1, np.float32)}
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action == self.best), True, False, {}


def largest(**kwargs):
    return {"factory": f"{__name__}:Largest", "kwargs": kwargs}


@pytest.mark.parametrize("name", SPACES)
def test_a_table_holds_what_gymnasium_flattens_each_entity_to(name):
    (space := SPACES[name]).seed(0)
    own = spaces.canonical(space, limit=64)
    assert spaces.from_json(json.loads(json.dumps(spaces.to_json(own)))) == own
    for _ in range(10):
        value = space.sample(num_nodes=4) if own.is_graph else space.sample()
        [table], flat = spaces.stack(own, [value]), gym.spaces.flatten(space, value)
        rows = np.array(flat.nodes if own.is_graph else flat)
        np.testing.assert_array_equal(table[: len(rows), 1 : 1 + own.features], rows)
        assert table[:64, 0].sum() == len(rows)
        if own.is_graph and value.edge_links is not None:
            np.testing.assert_array_equal(table[64:][table[64:, 0] == 1, 1:3], value.edge_links)
        np.testing.assert_array_equal(spaces.stack(own, [table])[0], table)


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("stacked", np.zeros((9, 2, 2)), "has 9 entities, and the limit is 8.*maxEntities"),
        ("stacked", np.zeros((2, 3)), r"an entity of it has the shape \(3,\)"),
        ("stacked", 3, "not a sequence"),
        ("parts", [{"size": [1], "kind": 0}], r"\['kind'\] is 0, outside"),
        ("graph", (np.zeros((2, 1)), [0], [[0, 2]]), "edge_links has 2, and there are 2 nodes"),
        ("graph", (np.zeros((2, 1)), [0, 1], [[0, 1]]), "2 edges and 1 edge_links"),
        ("graph", {"nodes": [[0]], "edges": [0], "edge_links": [[0, 0.5]]}, "must have nodes"),
    ],
)
def test_a_value_that_does_not_fit_is_explained(name, value, problem):
    with pytest.raises(ValueError, match=problem):
        spaces.stack(spaces.canonical(SPACES[name], limit=8), [value], "it")


def test_an_entity_holds_no_text():
    with pytest.raises(InputError, match="only numbers and choices"):
        spaces.canonical(Sequence(Text(3)))


@pytest.mark.parametrize("graph", [False, True])
def test_scores_follow_their_entities_whatever_the_order_the_padding_and_the_batch(graph):
    torch.manual_seed(0)
    env, draw = Largest(7, graph), np.random.default_rng(0)
    space = spaces.canonical(env.observation_space, limit=16)
    torso = Torso(complete(Model(pointer="jobs"), space), space)

    def outputs(*values):
        batch = spaces.stack(space, values)
        with torch.no_grad():
            return torso({key: torch.from_numpy(leaf) for key, leaf in batch.items()})[0]

    for seed in range(5):
        seen, other = env.reset(seed=seed)[0], env.reset()[0]
        jobs = seen["jobs"]
        order = draw.permutation(count := len(jobs.nodes if graph else jobs))
        moved = (
            jobs[order]
            if not graph
            else jobs._replace(
                nodes=jobs.nodes[order], edge_links=np.argsort(order)[jobs.edge_links][::-1]
            )
        )
        alone, shuffled = outputs(seen), outputs(seen | {"jobs": moved}, other)
        torch.testing.assert_close(shuffled[:-16], alone[:-16])
        torch.testing.assert_close(shuffled[-16:][:count], alone[-16:][order])
        assert alone[-16:][:count].std() > 1e-5
        with Buckets(space).holding(), rljob.execution.tracing.fixed_shapes():
            torch.testing.assert_close(outputs(seen), alone)


def test_a_bucket_grows_only_when_it_must():
    space = spaces.canonical(SPACES["stacked"])
    buckets = Buckets(space)
    grew = [
        buckets.grows_for(spaces.stack(space, [np.zeros((n, 2, 2))])) for n in (8, 9, 3, 12, 128)
    ]
    assert grew == [False, True, False, False, True]


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"model": {"pointer": "time"}}, "time is no Sequence or Graph; they are jobs"),
        ({"model": {"pointer": "jobs", "core": {"type": "lstm"}}}, "no core"),
        ({"model": {"pointer": "jobs"}, "algorithm": {"sac": {}}}, "not sac"),
    ],
)
def test_a_pointer_that_cannot_work_is_refused(spec, problem, tmp_path):
    assert problem in support.train(tmp_path, largest(), **spec).message


@pytest.mark.parametrize(
    ("algorithm", "spec"),
    [("ppo", {"connectors": {"agent": []}}), ("dqn", {"actors": {"inference": "central"}})],
)
def test_a_run_with_a_pointer_carries_on(algorithm, spec, tmp_path):
    spec = spec | {"environment": largest(), "model": {"pointer": "jobs"}}
    first, second = (support.train(tmp_path, **small(algorithm, n, **spec)) for n in (100, 300))
    assert (second.reason, second.updates > first.updates > 0) == ("BudgetSpent", True), second


PPO = {"ppo": {"unrollLength": 32, "batchSize": 128, "epochs": 4, "learningRate": 0.003}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    spec = {"algorithm": PPO, "actors": {"envsPerActor": 16}, "stop": {"envSteps": 2500}}
    folder = tmp_path_factory.mktemp("largest")
    assert support.train(folder, largest(), model={"pointer": "jobs"}, **spec).mean_return > 0.95
    return folder


def test_a_pointer_chooses_among_more_entities_than_it_was_trained_on(run, capsys):
    rljob.trust(f"{__name__}:Largest")
    played = invoke(capsys, "eval", run, "--set=environment.kwargs.most=100", "--json")
    assert json.loads(played.out)["meanReturn"] >= 0.9
    policy, time = rljob.Policy.load(run / "policy"), [0]
    assert policy.act({"jobs": [[0.2]] * 77 + [[1.3]], "time": time}) == 77
    assert policy.act({"jobs": [], "time": time}, explore=True) == 0


def test_the_server_takes_only_as_many_rows_as_there_are_entities(run):
    from rljob.policies.playing.policy import load_torch_policies
    from rljob_cli.serve.inference.model import Model as Served
    from rljob_cli.serve.protocol import Refusal, Request

    def request(jobs):
        return {"observation.jobs": np.float32([jobs]), "observation.time": np.zeros((1, 1))}

    model = Served(load_torch_policies(run / "policy")["default"])
    each = [request([[1, 0.1], [1, 1.3]]), request([[0, 1.4], [1, 0.3], [1, 1.2]])]
    assert [model.rows(Request(own, (), {})) for own in each] == [1, 1]
    assert model.act(each, [], explore=False)["action"].tolist() == [1, 2]
    with pytest.raises(Refusal, match="128 is the most entities"):
        model.rows(Request(request([[1, 0]] * 129), (), {}))


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize("graph", [False, True])
@pytest.mark.parametrize("algorithm", ["ppo", "appo", "impala", "dqn"])
def test_each_algorithm_learns_to_point_and_exports_that(algorithm, graph, tmp_path, capsys):
    steps = {"impala": 60_000, "dqn": 8000}.get(algorithm, 20_000)
    spec = {"algorithm": {algorithm: {}}, "stop": {"meanReturn": 0.95, "envSteps": steps}}
    result = support.train(tmp_path, largest(graph=graph), model={"pointer": "jobs"}, **spec)
    assert result.reason == "TargetReached", result.message
    rljob.trust(f"{__name__}:Largest")
    exported = invoke(capsys, "export", tmp_path, "--out", tmp_path / "policy.onnx")
    assert exported.status == 0, exported.err


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["jsonl", *(pytest.param(k, marks=pytest.mark.long) for k in ("csv", "minari"))]
)
def test_a_pointer_is_cloned_from_a_log(kind, run, tmp_path, capsys):
    env, log, rows = Largest(), tmp_path / f"log.{kind}", []
    for seed in range(300):
        jobs = env.reset(seed=seed)[0]["jobs"].tolist()
        own = {"observation.jobs": jobs, "observation.time": 0, "action": env.best}
        rows.append(own | {"reward": 1, "terminated": True})
    if kind == "jsonl":
        log.write_text("\n".join(map(json.dumps, rows)))
    elif kind == "csv":
        lines = [rows[0], *([f'"{each}"' for each in row.values()] for row in rows)]
        log.write_text("\n".join(map(",".join, lines)))
    else:
        rljob.trust(f"{__name__}:Largest")
        assert invoke(capsys, "record", run, "--episodes=300", "--out", log).status == 0
    spec = {
        "algorithm": {"bc": {"batchSize": 32}},
        "dataset": {"uri": str(log)},
        "stop": {"updates": 200},
    }
    result = support.train(tmp_path / "clone", largest(), model={"pointer": "jobs"}, **spec)
    assert result.mean_return > 0.9, result.message
