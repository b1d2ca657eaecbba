import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, MultiDiscrete

from rljob.networks.encoding.encoders import Image, Instruction, plain_encoder
from rljob.spaces import Tokens


def seen_by_the_network(batch, high=255):
    encoder = Image(Box(0, high, batch.shape[1:], batch.numpy().dtype.type), "impalaSmall")
    encoder.layers = torch.nn.Sequential()
    return encoder(batch)


@pytest.mark.parametrize(
    "arrange",
    [
        pytest.param(lambda x: x, id="channels first"),
        pytest.param(lambda x: x.movedim(1, -1), id="channels last"),
        pytest.param(lambda x: x.unflatten(1, (2, -1)), id="stacked, channels first"),
        pytest.param(lambda x: x.unflatten(1, (2, -1)).movedim(2, -1), id="stacked, channels last"),
        pytest.param(lambda x: x.unsqueeze(-1), id="stacked, one channel"),
    ],
)
@pytest.mark.parametrize("channels", [4, 6])
def test_an_image_reaches_the_network_alike_in_any_arrangement(arrange, channels):
    images = torch.randint(256, (2, channels, 24, 30), dtype=torch.uint8)
    torch.testing.assert_close(seen_by_the_network(arrange(images)), images / 255)


@pytest.mark.parametrize(
    ("dtype", "high", "wanted"),
    [
        (torch.uint8, 255, 1 / 255),
        (torch.uint8, 1, 1),
        (torch.float32, 255, 1 / 255),
        (torch.float32, 1, 1),
        (torch.float32, np.inf, 1),
    ],
)
def test_an_images_declared_range_is_brought_between_0_and_1(dtype, high, wanted):
    seen = seen_by_the_network(torch.ones(1, 20, 20, dtype=dtype), high)
    torch.testing.assert_close(seen, torch.full((1, 1, 20, 20), float(wanted)))


@pytest.mark.parametrize("layer_norm", [False, True])
def test_a_batch_that_is_taken_in_pieces_gives_the_whole_networks_features(layer_norm):
    encoder = Image(Box(0, 255, (4, 84, 84), np.uint8), "impalaSmall", layer_norm)
    images = torch.randint(256, (80, 4, 84, 84), dtype=torch.uint8)
    torch.testing.assert_close(encoder(images), encoder.layers(images / 255), atol=1e-4, rtol=0)


def test_each_choice_is_one_hot():
    encoded = plain_encoder(MultiDiscrete([[2], [3]]))(torch.tensor([[[1], [0]], [[0], [2]]]))
    assert encoded.tolist() == [[0, 1, 1, 0, 0], [1, 0, 0, 0, 1]]


def test_an_instruction_is_an_lstms_state_after_its_last_word():
    encoder = Instruction(Tokens(5, 1000))
    assert (encoder.embedding.weight.shape, encoder.lstm.hidden_size) == ((1001, 20), 64)
    texts = [[7, 1000, 3], [9], [7, 1000, 3], [3, 1000, 7], [1, 2, 3, 4, 5]]
    padded = torch.tensor([text + [0] * (5 - len(text)) for text in texts], dtype=torch.int32)
    alone = [encoder.lstm(encoder.embedding(torch.tensor(text)))[0][-1] for text in texts]
    torch.testing.assert_close(encoder(padded), torch.stack(alone))


def test_an_empty_instruction_is_zeros():
    encoder = Instruction(Tokens(2, 10))
    assert not encoder(torch.tensor([[0, 0]])).any()
    assert not encoder(torch.tensor([[0, 0], [4, 5]]))[0].any()
