import numpy as np
import optree
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from torch import nn

from rljob import InputError, spaces
from rljob.networks.torsos import Torso, complete, observe_inputs
from rljob.spaces import Tokens
from rljob.spec.sections.agents import Model

VECTOR = Box(-1, 1, (5,))


def pixels(*shape):
    return Box(0, 255, shape, np.uint8)


def torso(space, **model):
    return Torso(complete(Model(**model), space), space)


def features(module, space):
    return module(optree.tree_map(torch.from_numpy, spaces.zeros(space, 3)))


def layers(module):
    def describe(layer):
        if isinstance(layer, nn.Conv2d):
            return f"conv{layer.out_channels}/{layer.kernel_size[0]}/{layer.stride[0]}"
        if isinstance(layer, nn.MaxPool2d):
            return f"pool{layer.kernel_size}/{layer.stride}"
        if isinstance(layer, nn.Linear):
            return f"{layer.in_features}>{layer.out_features}"
        return "tanh" if isinstance(layer, nn.Tanh) else {nn.ReLU: "relu"}.get(type(layer))

    return " ".join(filter(None, map(describe, module.modules())))


def stage(channels):
    return f"conv{channels}/3/1 pool3/2 " + f"relu conv{channels}/3/1 " * 4


@pytest.mark.parametrize(
    ("name", "space", "wanted"),
    [
        ("mlp", VECTOR, "5>64 tanh 64>64 tanh"),
        (
            "nature",
            pixels(4, 84, 84),
            "conv32/8/4 relu conv64/4/2 relu conv64/3/1 relu 3136>512 relu",
        ),
        ("impalaSmall", pixels(72, 96, 3), "conv16/8/4 relu conv32/4/2 relu 2240>256 relu"),
        ("impalaLarge", pixels(72, 96, 3), f"{stage(16)}{stage(32)}{stage(32)}relu 3456>256 relu"),
    ],
)
def test_a_built_in_torso_has_its_published_layers(name, space, wanted):
    assert layers(torso(space, torso=name)) == wanted


def test_the_large_networks_blocks_add_their_input():
    [encoder] = torso(pixels(8, 8, 3), torso="impalaLarge").parts.encoders
    block, maps = encoder.layers[2], torch.randn(2, 16, 4, 4)
    for parameter in block.parameters():
        nn.init.zeros_(parameter)
    assert torch.equal(block(maps), maps)


@pytest.mark.parametrize(
    ("space", "core", "name", "sizes", "size"),
    [
        (VECTOR, "none", "mlp", [64, 64], 64),
        (pixels(7, 7, 3), "none", "mlp", [64, 64], 64),
        (Tuple([Tokens(4, 10), MultiDiscrete([2, 3])]), "none", "mlp", [64, 64], 64),
        (pixels(36, 40), "none", "nature", [], 512),
        (Dict(a=pixels(36, 36, 1), b=Tuple([VECTOR, Discrete(3)])), "none", "nature", [256], 256),
        (Dict(a=pixels(36, 36, 3), b=Tokens(4, 10), c=MultiBinary(2)), "lstm", "nature", [], 578),
        (Tuple([pixels(36, 36, 3), pixels(1, 40, 40)]), "lstm", "nature", [], 1024),
    ],
)
def test_auto_follows_the_space_and_joins_its_parts(space, core, name, sizes, size):
    model = complete(Model(core={"type": core}), space)
    assert (model.torso, model.hidden_sizes) == (name, sizes)
    assert features(Torso(model, space), space).shape == (3, size)


def test_an_instruction_can_change_what_an_image_means():
    space = Dict(image=pixels(20, 20, 1), text=Tokens(2, 10))
    torch.manual_seed(0)
    network = nn.Sequential(torso(space, torso="impalaSmall"), nn.Linear(256, 2))
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    images = torch.randint(256, (2, 20, 20, 1), dtype=torch.uint8)[[0, 0, 1, 1]]
    batch = {"image": images, "text": torch.tensor([[1, 3], [2, 3]] * 2)}
    for _ in range(60):
        loss = nn.functional.cross_entropy(network(batch), torch.tensor([0, 1, 1, 0]))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert loss < 0.1


@pytest.mark.parametrize(
    ("name", "side"), [("nature", 36), ("impalaSmall", 20), ("impalaLarge", 2)]
)
def test_an_image_network_takes_its_least_size_and_refuses_less(name, side):
    assert len(features(torso(pixels(side, side), torso=name), pixels(side, side))) == 3
    for space in (pixels(side - 1, side), VECTOR, MultiBinary([40, 40])):
        with pytest.raises(InputError, match=f"{name} needs an image of at least {side}x{side}"):
            torso(space, torso=name)


class Own(nn.Module):
    def __init__(self, space, width=4):
        super().__init__()
        self.layer = nn.Linear(space["vector"].shape[0], width)

    def forward(self, observation):
        return self.layer(observation["vector"]) * observation["count"][:, None]


class Gives(nn.Module):
    def __init__(self, space, what):
        super().__init__()
        self.what = what

    def forward(self, batch):
        return {"pair": (batch, batch), "column": batch[:, 0], "double": batch.double()}[self.what]


def test_a_users_module_gets_the_space_its_kwargs_and_nested_tensors():
    space = Dict(vector=VECTOR, count=Discrete(3))
    module = torso(space, torso=f"{__name__}:Own", kwargs={"width": 9}, hiddenSizes=[6])
    assert layers(module) == "5>9 9>6 relu"
    assert features(module, space).shape == (3, 6)


@pytest.mark.parametrize(
    ("name", "kwargs", "message"),
    [
        ("mlp", {"width": 3}, "model.kwargs are for a torso of your own"),
        ("no_such_module:Net", {}, "there is no module named no_such_module"),
        (f"{__name__}:Givs", {}, "did you mean Gives?"),
        (f"{__name__}:pixels", {}, "must be a subclass of torch.nn.Module"),
        (f"{__name__}:Own", {"depth": 3}, "unexpected keyword argument 'depth'"),
        (f"{__name__}:Gives", {"what": "pair"}, r"\[N, features\]; for N = 2 it gave tuple"),
        (f"{__name__}:Gives", {"what": "column"}, r"it gave \(2,\)"),
        (f"{__name__}:Gives", {"what": "double"}, "must give torch.float32, not torch.float64"),
    ],
)
def test_a_torso_that_does_not_fit_is_refused(name, kwargs, message):
    with pytest.raises(InputError, match=message):
        torso(VECTOR, torso=name, kwargs=kwargs)


def test_an_image_network_learns_the_background_of_the_first_frames_and_then_keeps_it():
    space = Box(0, 255, (2, 36, 36), np.uint8)
    model = complete(Model(), space)
    torso, random = Torso(model, space), np.random.default_rng(0)
    background = random.integers(100, 200, (36, 36), np.uint8)
    seen = []
    first_layer = torso.parts.encoders[0].layers[0]
    first_layer.register_forward_pre_hook(lambda _, given: seen.append(given[0]))

    for frame in (background, background, 255 - background):
        # An unroll holds a stack's frames singly.
        observe_inputs(torso, np.broadcast_to(frame, (101, 10, 36, 36)), np.ones((100, 10), bool))
    with_ball = np.stack([background, background])
    with_ball[1, 3, 4] += 51
    reloaded = Torso(model, space)
    reloaded.load_state_dict(torso.state_dict())

    assert torso(torch.tensor(with_ball[None])).equal(reloaded(torch.tensor(with_ball[None])))
    expected = torch.zeros(1, 2, 36, 36)
    expected[0, 1, 3, 4] = 10 * 51 / 255
    torch.testing.assert_close(seen[0], expected)
