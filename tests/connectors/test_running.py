import functools

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from hypothesis import given, strategies as st

from rljob import spaces
from rljob.connectors import Memory
from rljob.connectors.running import Moments
from tests.connectors.support import VECTOR, agent_pipeline, inputs
from tests.strategies import assert_same, seeded


def normalizer(space=VECTOR):
    return agent_pipeline(space, "NormalizeObservations")


def column(*values):
    return np.array(values, float)[:, None]


@seeded
@given(
    st.lists(st.integers(0, 50), max_size=6),
    st.permutations(range(7)),
    st.sampled_from([0, 1e6]),
    st.sampled_from([1e-3, 1, 1e30]),
)
def test_moments_merged_in_any_order_equal_those_of_all_the_data(cuts, order, mean, deviation):
    values = np.random.default_rng(0).normal(mean, deviation, (50, 2, 3))
    pieces = np.split(values, sorted(cuts))
    merged = functools.reduce(
        Moments.merged, [Moments.of(pieces[i]) for i in order if i < len(pieces)]
    )
    assert merged.samples == 50
    np.testing.assert_allclose(merged.mean, values.mean(0), rtol=1e-9)
    np.testing.assert_allclose(merged.variance, values.var(0), rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.filterwarnings("ignore:overflow")
def test_statistics_stay_finite_at_a_types_largest_values(dtype):
    pipeline, largest = normalizer(Box(-np.inf, np.inf, (1,), dtype)), np.finfo(dtype).max
    for values in ([largest, largest], [-largest, 0]) * 20:
        result = pipeline(inputs(column(*values).astype(dtype)), Memory(), learn=True)
        pipeline.merge_statistics(pipeline.take_observed())
        assert np.isfinite(result.observation).all()
    assert all(np.isfinite(array).all() for array in pipeline.statistics().values())


def test_actors_statistics_merge_on_the_learner_and_travel_back():
    learner, actors = normalizer(), [normalizer(), normalizer()]
    actors[0](inputs(column(1, 1, 999), valid=[True, True, False]), Memory(), learn=True)
    actors[1](inputs(column(5, 5)), Memory(), learn=True)
    for actor in actors:
        learner.merge_statistics(actor.take_observed())
    actors[0].load_statistics(learner.statistics())
    result = actors[0](inputs(column(3, 7, 1e9)), Memory()).observation
    assert result.ravel() == pytest.approx([0, 2, 10])


def test_nothing_is_learned_in_evaluation_or_counted_twice():
    pipeline = normalizer()
    pipeline(inputs(column(1, 5)), Memory(), learn=True)
    pipeline.merge_statistics(pipeline.take_observed())
    before = pipeline.statistics()
    pipeline(inputs(column(100, 200)), Memory(), learn=False)
    pipeline.merge_statistics(pipeline.take_observed())
    assert_same(pipeline.statistics(), before)


def test_a_constant_becomes_zero():
    pipeline = normalizer()
    pipeline(inputs(column(*[0.1] * 7)), Memory(), learn=True)
    pipeline.merge_statistics(pipeline.take_observed())
    assert pipeline(inputs(column(0.1)), Memory()).observation.item() == pytest.approx(0, abs=1e-6)


def test_images_and_choices_pass_untouched():
    space = Dict(image=Box(0, 255, (40, 40), np.uint8), choice=Discrete(50, start=20), x=VECTOR)
    batch = spaces.stack(space, [{"image": np.full((40, 40), 99), "choice": 30, "x": [30]}])
    result = normalizer(space)(inputs(batch, lanes=1), Memory()).observation
    assert_same(result, batch | {"x": np.array([[10]], np.float32)})
