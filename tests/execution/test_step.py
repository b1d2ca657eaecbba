import itertools
import logging
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from rljob.execution import Executor, Scan, lowering, tracing
from rljob.execution.programs import Program
from tests.execution.support import CPU


class Descent:
    """A function with parameters that are views, a backward pass and writes in place."""

    def __init__(self, inside=lambda gradient: None):
        torch.manual_seed(0)
        self.network = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
        self.weights = nn.utils.parameters_to_vector(self.network.parameters()).detach()
        nn.utils.vector_to_parameters(self.weights, self.network.parameters())
        self.rows, self.calls, self._inside = torch.zeros(5, 3), 0, inside

    def __call__(self):
        self.calls += 1
        loss = (self.network(self.rows).squeeze_(-1) - torch.tensor(1.0)).square().mean()
        gradient = nn.utils.parameters_to_vector(
            torch.autograd.grad(loss, list(self.network.parameters()))
        )
        self._inside(gradient)
        self.weights.sub_(gradient * loss.detach(), alpha=0.1)

    def run(self, step, calls=8):
        for rows in torch.randn(calls, 5, 3, generator=torch.Generator().manual_seed(1)):
            self.rows.copy_(rows)
            step()
        return self.weights


def test_a_trace_does_what_the_function_would_without_running_its_python():
    plain, traced = Descent(), Descent()
    assert torch.equal(traced.run(Executor(CPU).step("it", traced)), plain.run(plain))
    assert traced.calls == 3


def test_an_interlude_runs_at_every_call_between_the_operations_around_it():
    def halving(seen):
        return lambda g: tracing.interlude(lambda own: seen.append(own.div_(2).tolist()), g)

    seen, wanted = [], []
    plain, traced = Descent(halving(wanted)), Descent(halving(seen))
    assert torch.equal(traced.run(Executor(CPU).step("it", traced)), plain.run(plain))
    assert (traced.calls, seen) == (3, wanted)


class Annealed(nn.Module):
    calls = 0

    def forward(self, gradient):
        self.calls += 1
        gradient.mul_(1 if self.calls < 6 else 0.5)


UNTRACEABLE = {
    "module with a count": Annealed,
    "branch": lambda: lambda g: g.mul_(2) if g.sum() > 0 else None,
    "item": lambda: lambda g: g.mul_(g[0].item()),
    "list": lambda: lambda g: g.mul_(round(max(g.tolist()))),
    "numpy": lambda: lambda g: g.copy_(torch.from_numpy(np.sign(g.numpy()))),
    "mask": lambda: lambda g: g.mul_(g[g > 0].mean()),
    "counter": lambda: lambda g, count=itertools.count(): g.mul_(next(count)),  # noqa: B008
    "own noise": lambda: (
        lambda g, r=np.random.default_rng(0): g.mul_(torch.tensor(r.random()))  # noqa: B008
    ),
}


@pytest.mark.parametrize("kind", UNTRACEABLE)
def test_a_function_that_no_trace_can_stand_for_goes_on_running_and_says_so_once(kind, caplog):
    caplog.set_level(logging.INFO)
    plain, tried = (Descent(UNTRACEABLE[kind]()) for _ in range(2))
    assert torch.equal(tried.run(Executor(CPU).step("it", tried)), plain.run(plain))
    assert tried.calls == 8
    assert caplog.text.count("it runs eagerly") == 1


def test_random_numbers_are_new_at_each_call_and_follow_the_seed():
    def drawn(seed):
        torch.manual_seed(seed)
        out, each = torch.zeros(2, 3), []
        step = Executor(CPU).step(
            "it", lambda: out.copy_(torch.stack([torch.rand_like(out[0]), torch.randn(3)]))
        )
        for _ in range(1000):
            step()
            each.append(out.clone())
        return torch.stack(each)

    numbers = drawn(0)
    assert len(numbers.unique()) > 5990
    torch.testing.assert_close(numbers.mean((0, 2)), torch.tensor([0.5, 0]), atol=0.05, rtol=0)
    torch.testing.assert_close(numbers.var((0, 2)), torch.tensor([1 / 12, 1]), atol=0, rtol=0.1)
    assert torch.equal(numbers, drawn(0))
    assert not torch.equal(numbers[5:], drawn(1)[5:])


@pytest.mark.parametrize("eager", [False, True])
def test_a_scan_is_a_loop_over_any_number_of_batches_of_any_shape(eager):
    total = torch.zeros(())
    scan = Scan(Executor(CPU, eager), "it", lambda b: {"sum": total.add_(b[0].sum() * b[1]) + 0})
    random, wanted = np.random.default_rng(0), 0
    for count, width in ((1, 2), (300, 2), (7, 2), (5, 3), (4, 2**20)):
        rows, signs = random.integers(3, size=(count, width)), random.choice([-1, 1], count)
        sums = wanted + np.cumsum(rows.sum(1) * signs)
        np.testing.assert_array_equal(scan((rows, torch.from_numpy(signs)))["sum"], sums)
        wanted = sums[-1]


def test_tracing_does_not_import_torchs_compiler():
    program = """
import sys
from tests.execution.test_step import CPU, Descent, Executor
(descent := Descent()).run(Executor(CPU).step("it", descent))
assert descent.calls == 3 and "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_compiled_tanh_is_torchs_also_near_zero_and_far_from_it():
    values = torch.cat([torch.linspace(-12, 12, 100_001), torch.tensor([1e-30, torch.inf, -1e30])])
    torch.testing.assert_close(lowering.tanh(values), values.tanh(), atol=0, rtol=1e-6)
    assert lowering.tanh(values).abs().max() == 1
    assert lowering.tanh(torch.tensor(torch.nan)).isnan()


@pytest.mark.parametrize("batch", [(), (2,)])
def test_every_form_of_a_product_is_the_product(batch):
    generator = torch.Generator().manual_seed(0)
    for rows, inner, columns in itertools.product((1, 3, 64), repeat=3):
        left = torch.randn(*batch, rows, inner, generator=generator)
        right = torch.randn(*batch, inner, columns, generator=generator)
        for template, in_batches in ((False, False), (False, True), (True, False)):
            found = lowering.product(left, right, template, in_batches)
            torch.testing.assert_close(found, left @ right, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("side", "mostly"), [(10, False), (84, True)])
def test_only_a_step_on_large_images_mostly_convolves(side, mostly):
    layer, images = torch.nn.Conv2d(4, 32, 8, 4), torch.zeros(16, 4, side, side)
    total = torch.zeros(())
    with torch.no_grad():
        trace = tracing.trace(lambda: total.add_(layer(images).relu().sum()))
    assert Program(trace).mostly_convolves == mostly
