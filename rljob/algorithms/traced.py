"""What the built-in algorithms' learning shares: many updates for each pass of Python."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic.alias_generators import to_snake

from rljob.algorithms.base import Learning
from rljob.data.unroll import Unroll
from rljob.errors import InputError
from rljob.execution import Executor, Scan
from rljob.networks.encoding.buckets import Buckets
from rljob.networks.torsos import Torso

# A pass takes some tens of milliseconds at most, so that signals and actors are still heard.
_MOST_UPDATES, _MOST_FLOPS = 512, 4e9
# Of a forward and a backward pass, for each weight and each step.
_FLOPS = 6


class Updates:
    """Runs `update(batch, settings)` on batches [K, ...] as one `Scan`.

    In those settings, each number that can change during a run is a tensor. One compiled step so
    serves a whole schedule, and all the trials of a search.
    """

    def __init__(self, learning: "TracedLearning", name: str, update: Callable[..., Any]) -> None:
        self._learning, self._update = learning, update
        self.scan = Scan(learning.executor, name, self._with_settings)

    def __call__(self, count: int, batches: Any, **moving: Any) -> Any:
        """`moving` takes the place of settings, with one value for all batches or for each."""
        numbers = self._learning.changeable() | moving
        arrays = {
            name: value.expand(count)
            if isinstance(value, torch.Tensor)
            else np.full(count, value, np.float32)
            for name, value in numbers.items()
        }
        return self.scan((batches, arrays))

    def _with_settings(self, given: tuple[Any, Mapping[str, torch.Tensor]]) -> Any:
        batch, numbers = given
        settings, buckets = (
            self._learning.settings.model_copy(update=numbers),
            self._learning.buckets,
        )
        with buckets.holding() if buckets else nullcontext():
            return self._update(batch, settings)


class TracedLearning(Learning):
    """One call of `update` makes all the updates that are `due`, up to `most_updates`."""

    no_dropout: ClassVar[str] = ""
    """Why a model must give the same features in training as when it acts, if it must."""
    no_batch_norm: ClassVar[str] = ""
    """Why a model cannot have batch normalisation, if it cannot."""

    def __init__(self, network: Any, settings: Any, executor: Executor | None = None) -> None:
        super().__init__(network, settings)
        self._schedulable = list(map(to_snake, settings.schedulable))
        self.executor = executor or Executor(self.device, eager=True)
        weights = sum(each.numel() for each in network.parameters())
        affordable = int(_MOST_FLOPS / (_FLOPS * weights * settings.batch_size))
        self.updates_per_pass = max(1, min(_MOST_UPDATES, affordable))
        self.most_updates = self.updates_per_pass
        """The learner lowers it for a call, as at the end of a budget."""
        self.budget_per_update = 0.0
        """The share of the budget that each update spends, if updates are what it counts."""
        self.reports: dict[str, torch.Tensor] = {}
        self.buckets: Buckets | None = None
        self.updates = Updates(self, "the update", self.step)
        self.set_up()

    @abstractmethod
    def set_up(self) -> None:
        """Makes the optimisers, and whatever else the algorithm holds."""

    @abstractmethod
    def step(self, batch: Any, settings: Any, /) -> Any:
        """One update, which `updates` traces. It takes and gives trees of tensors.

        Its Python runs only in the first few calls, so it must not branch on a tensor's value.
        """

    @abstractmethod
    def due(self) -> int:
        """How many updates it has the data for. Several learners each make the fewest of theirs."""

    def report(self, **metrics: torch.Tensor) -> None:
        """Call it within a loss, with tensors of one element. List their names in `metrics`."""
        for name, value in metrics.items():
            if name not in self.reports:
                if name not in self.metrics:
                    raise InputError(f"{type(self).__name__}.metrics must list {name}")
                self.reports[name] = torch.zeros((), device=self.device)
            self.reports[name].copy_(value.detach().reshape(()))

    def optimizer_options(self) -> dict[str, Any]:
        """Further keywords for each `Optimizer` that it makes, such as `betas`."""
        return {}

    def ready(self) -> bool:
        return self.due() > 0

    def make_room_for(self, unroll: Unroll) -> None:
        """If an algorithm shows it all its batches, updates skip the entities that are absent."""
        if self.buckets is None:
            torso = next(each for each in self.network.modules() if isinstance(each, Torso))
            self.buckets = Buckets(torso.whole_space)
        if self.buckets and self.buckets.grows_for(unroll.observation):
            self.forget_traces()

    def forget_traces(self) -> None:
        """Call it when a step would no longer do what it did, as after a tensor is replaced."""
        for each in vars(self).values():
            if isinstance(each, Updates):
                each.scan.forget()

    def changeable(self) -> dict[str, float]:
        """The settings that a step gets as tensors, with their values now."""
        values = {name: getattr(self.settings, name) for name in self._schedulable}
        return {name: value for name, value in values.items() if isinstance(value, float)}

    def moving_settings(self, budget_spent: float) -> dict[str, float]:
        return {"learningRate": self.falling_rate(budget_spent)}

    def falling_rate(self, budget_spent: Any) -> Any:
        """The learning rate by `learningRateSchedule`, unless another schedule sets it."""
        falls = self.settings.learning_rate_schedule == "linear"
        falls &= "learning_rate" not in self.scheduled_settings
        return self.settings.learning_rate * (1 - budget_spent * falls)

    def spent_at_each(self, budget_spent: float, count: int) -> np.ndarray:
        """The share of the budget that is spent at each of the next updates."""
        return np.minimum(1, budget_spent + self.budget_per_update * np.arange(count))
