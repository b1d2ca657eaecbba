"""The RLJob resource."""

import math
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from rljob.errors import InputError
from rljob.spec.algorithms import Algorithm
from rljob.spec.job_rules import SPEC_RULES
from rljob.spec.sections.agents import (
    Connectors,
    Environment,
    EnvironmentChanges,
    Model,
    Policy,
    PolicyName,
)
from rljob.spec.sections.base import MAX_COUNT, Fraction, Name, Section, form
from rljob.spec.sections.code import Code
from rljob.spec.sections.constraints import MAX_CONSTRAINTS, Constraint, with_defaults
from rljob.spec.sections.dataset import Dataset
from rljob.spec.sections.experiment import Callback, Schedule, Tracking
from rljob.spec.sections.groups import MAX_ACTORS, MAX_GROUPS, UNGROUPED, ActorGroup, filled
from rljob.spec.sections.metadata import Metadata
from rljob.spec.sections.resources import Resources
from rljob.spec.sections.rules import Rule, equals, has, not_above, require
from rljob.spec.sections.self_play import SelfPlay
from rljob.spec.sections.storage import Checkpoint, Storage

GROUP = "rljob.dev"
VERSION = "v1alpha1"
KIND = "RLJob"
# The paths below `spec` that may change on a live job. The CRD refuses every other edit.
# CEL cannot name a free-form mapping, so `template` or `kwargs` must be live if a sibling is.
LIVE_FIELDS = (
    "actors.replicas",
    "actors.autoscale",
    "actors.resources",
    "actors.template",
    "actors.groups",
    "learner.resources",
    "learner.template",
    "stop",
    "suspend",
    "backoffLimit",
    "activeDeadlineSeconds",
    "ttlSecondsAfterFinished",
)
# A job that has failed may be mended in any field, but for those that its run folder depends on.
FIXED_FIELDS = (
    *(f"storage.{name}" for name in ("uri", "claimName", "size", "storageClassName", "retain")),
    "learner.replicas",
)
_OFFLINE_EVALUATION = {"intervalEnvSteps": 250_000}
_MAX_INT32 = 2**31 - 1

Image = Annotated[str, Field(max_length=512), form("[!-~]+", "an image's name, with no spaces")]


class Pods(Section):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the network runs. `auto` takes a GPU if there is one and the network gains from it."""
    resources: Resources | None = None
    """The container's requests and limits. Cluster only."""
    template: dict[str, Any] | None = None
    """A partial pod template, merged over the operator's. Cluster only."""


class Autoscale(Section):
    """Lets the operator find the fewest actors that keep the learner busy. Cluster only."""

    min_replicas: int = Field(1, ge=1, le=MAX_ACTORS)
    """The fewest actors."""
    max_replicas: int = Field(ge=1, le=MAX_ACTORS)
    """The most actors."""

    rules = (not_above("minReplicas", "maxReplicas"),)


class Actors(Pods):
    """The processes or pods that step environments."""

    replicas: int = Field(1, ge=0, le=MAX_ACTORS)
    """How many actors there are, or where `autoscale` starts. `kubectl scale` sets this.

    With `groups`, it is the size of each group that does not set its own.
    """
    autoscale: Autoscale | None = None
    groups: list[ActorGroup] | None = Field(None, min_length=1, max_length=MAX_GROUPS)
    """Divides all the actors into groups, whose returns are also reported apart."""
    envs_per_actor: int | None = Field(None, ge=1, le=65_536)
    """Environments that each actor steps at once. The default follows the algorithm."""
    inference: Literal["local", "central"] = "local"
    """With `central`, actors hold no network, and the learner chooses their actions in batches."""
    workers: bool | None = None
    """Each environment has a process of its own, and steps at its own pace.

    Unless set, it does if its steps are slow or mostly wait, or if its factory takes `index`.
    """
    step_timeout_seconds: float = Field(300.0, gt=0)
    """A simulator that is silent for this long is restarted: alone if it has a worker, and
    otherwise with its actor.
    """
    straggler_seconds: float | None = Field(None, gt=0)
    """A round of PPO goes on without the remaining actors when no unroll has come for this long.

    Unless set, it is the time that the round's first unroll took, and at least 10, and the round
    also waits for as long as the simulators of a remaining actor keep answering.
    """

    @property
    def indices_per_actor(self) -> int:
        """They are given out before the learner has chosen a default for `envsPerActor`."""
        return self.envs_per_actor or 256

    @property
    def fewest(self) -> int:
        return self.total_with(self.autoscale.min_replicas if self.autoscale else self.replicas)

    @property
    def most(self) -> int:
        return self.total_with(self.autoscale.max_replicas if self.autoscale else self.replicas)

    @property
    def total(self) -> int:
        return self.total_with(self.replicas)

    @property
    def followers(self) -> list[str]:
        """The groups whose size is `replicas`, or the autoscaler's to choose."""
        if self.groups is None:
            return [UNGROUPED]
        return [group.name for group in self.groups if group.replicas is None]

    def total_with(self, replicas: int) -> int:
        """Of all groups, if each of the `followers` has that many."""
        return sum(g.replicas or 0 for g in self.groups or ()) + replicas * len(self.followers)

    def sizes(self, total: int | None = None) -> dict[str, int]:
        """By group. The `followers` make up another `total`, and then the others give way."""
        own = {group.name: group.replicas or 0 for group in self.groups or ()}
        total = self.total if total is None else total
        spare = max(0, total - sum(own.values()))
        return filled(own, total) | filled(dict.fromkeys(self.followers, spare), spare)


class Learner(Pods):
    """The processes or pods that train."""

    replicas: int = Field(1, ge=1, le=64)
    """How many learners share each update. Each is fed by its share of the actors."""
    queue_size: int | None = Field(None, ge=1, le=100_000)
    """The most unrolls being collected or waiting at once. The default is what memory allows."""
    max_weights_age: int | None = Field(None, ge=1, le=1_000_000)
    """Weights this many updates old are replaced, however costly to send. It is 32 unless set."""
    update_timeout_seconds: float | None = Field(None, gt=0)
    """A learner that is stuck for this long prints its stack and crashes. It is 900 unless set."""
    cuda_graphs: bool | None = None
    """`false` runs updates and acting on a GPU eagerly, and not as CUDA graphs."""
    compile: bool | None = None
    """`false` runs updates and acting as plain Python, on actors too, and compiles nothing."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` runs image networks and XQC's critics in bfloat16 where there is hardware for it.

    `bfloat16` demands it for the learner's whole torso.
    """

    @property
    def precision_of_actors(self) -> Literal["auto", "float32"]:
        """Their hardware may not be the learner's."""
        return "float32" if self.precision == "float32" else "auto"


class Evaluation(Section):
    """Plays one fixed set of weights from time to time, and keeps the best policy."""

    episodes: int = Field(10, ge=1, le=10_000)
    """Episodes in one evaluation, and the fewest in a test of the saved policy."""
    interval_env_steps: int = Field(20_000, ge=1, le=MAX_COUNT)
    """Env steps between evaluations."""
    max_episode_steps: int = Field(100_000, ge=1, le=MAX_COUNT)
    """An episode that is still going after this many steps counts with what it has earned."""
    explore: bool | None = None
    """Whether evaluations and the saved policy draw their actions, or take the best ones.

    Unless set, they take the best, and the saved policy draws if a test shows that it must.
    """
    environment: EnvironmentChanges | None = None
    metric: Name | None = None
    """One of `infoMetrics`, whose mean picks the best policy in place of the return.

    With `selfPlay`, it may also be `rating`, `win_rate/OPPONENT` or `loss_rate/OPPONENT`.
    """
    minimize: bool | None = None
    """The lowest `metric` is the best, and not the highest. It is the default for a loss rate."""
    record: bool | None = None
    """Keep a video, and traces of the best and the worst episode, for about ten evaluations."""

    rules = (require("minimize needs a metric", ~equals("minimize", True) | has("metric")),)

    @property
    def minimizes(self) -> bool:
        is_loss = (self.metric or "").startswith("loss_rate/")
        return is_loss if self.minimize is None else self.minimize


class Stop(Section):
    """When training ends."""

    env_steps: int | None = Field(None, ge=1, le=MAX_COUNT)
    """The budget in env steps."""
    total_env_steps: int | None = Field(None, ge=1, le=MAX_COUNT)
    """Makes the run a stage of a longer one, which has this many env steps in all.

    Rates that move over the budget then move over these, and the saved policy is the latest.
    """
    updates: int | None = Field(None, ge=1, le=MAX_COUNT)
    """The budget in updates."""
    seconds: float | None = Field(None, gt=0)
    """The budget in seconds of training."""
    mean_return: float | None = None
    """The target, which a test of the saved policy must confirm, or the job has failed."""
    rating: float | None = None
    """With `selfPlay`, a target for the rating. Every target that is set must be reached."""
    win_rates: Annotated[dict[str, Fraction], Field(max_length=32)] | None = None
    """With `selfPlay`, targets for the share of games that are won, by the opponent's name."""
    window: int = Field(100, ge=1, le=1_000_000)
    """The latest training episodes that are averaged. A full window at the target starts a test."""
    policy: PolicyName | None = None
    """The policy whose return counts. The default is the first that is not frozen."""

    rules = (
        require(
            "set a budget: envSteps, updates or seconds", has("envSteps", "updates", "seconds")
        ),
        Rule(
            "totalEnvSteps needs envSteps, and must not be below it",
            "!has(self.totalEnvSteps) || has(self.envSteps) && self.envSteps <= self.totalEnvSteps",
            lambda self: (
                self.total_env_steps is None or (self.env_steps or math.inf) <= self.total_env_steps
            ),
        ),
    )

    @property
    def is_stage(self) -> bool:
        """Another run is meant to carry on from this one's last checkpoint."""
        return (self.total_env_steps or 0) > (self.env_steps or 0)

    @property
    def self_play_targets(self) -> dict[str, float]:
        """By the names of their metrics."""
        targets = {f"win_rate/{name}": rate for name, rate in (self.win_rates or {}).items()}
        return targets | ({} if self.rating is None else {"rating": self.rating})

    def share_spent(self, env_steps: float, seconds: float, updates: float = 0) -> float:
        """Of the budget that is nearest its end."""
        pairs = ((env_steps, self.env_steps), (seconds, self.seconds), (updates, self.updates))
        return max(spent / (budget or math.inf) for spent, budget in pairs)


class Spec(Section):
    """What to train, and how."""

    environment: Environment | None = None
    """What to train on. `bc` and `iql` only evaluate in it, and can do without."""
    dataset: Dataset | None = None
    algorithm: Algorithm
    model: Model = Model()
    connectors: Connectors = Connectors()
    policies: list[Policy] | None = Field(None, min_length=1, max_length=32)
    """For many agents. Without it, all agents share one policy."""
    self_play: SelfPlay | None = None
    actors: Actors = Actors()
    learner: Learner = Learner()
    evaluation: Evaluation | None = None
    constraints: list[Constraint] | None = Field(None, min_length=1, max_length=MAX_CONSTRAINTS)
    """Limits that PPO or APPO must keep. The saved policy is the best that keeps them."""
    schedules: list[Schedule] | None = Field(None, max_length=32)
    """Settings and attributes of the environments that change during the run."""
    callbacks: list[Callback] | None = Field(None, max_length=32)
    """Your own code, which the learner calls in this order."""
    tracking: Tracking | None = None
    stop: Stop
    checkpoint: Checkpoint = Checkpoint()
    storage: Storage = Storage()
    seed: int = Field(0, ge=0, le=MAX_COUNT)
    """Seeds the network, the environments and exploration."""
    image: Image | None = None
    """The image of the actors and the learner. The default is the chart's. Cluster only."""
    code: Code | None = None
    suspend: bool = False
    """Write a checkpoint and free every pod, until this is false again. Cluster only."""
    backoff_limit: int = Field(3, ge=0, le=_MAX_INT32)
    """Crashes of the learner that are retried. Disruptions are not counted. Cluster only."""
    active_deadline_seconds: int | None = Field(None, ge=1, le=_MAX_INT32)
    """Fail the job after this long, less the time that it was suspended or queued. Cluster only."""
    ttl_seconds_after_finished: int | None = Field(None, ge=0, le=_MAX_INT32)
    """Delete the RLJob this long after it has finished. Cluster only."""

    rules = SPEC_RULES

    @model_validator(mode="before")
    @classmethod
    def _offline_defaults(cls, data: Any) -> Any:
        """Offline, actors can only evaluate, and with no environment there are none."""
        match data:
            case {"algorithm": {"bc": dict()} | {"iql": dict()}}:
                actors = data.get("actors", {})
                if data.get("environment") is None and isinstance(actors, dict):
                    return data | {"actors": actors | {"replicas": 0}}
                if data.get("evaluation") is None:
                    return data | {"evaluation": _OFFLINE_EVALUATION}
        return data

    @model_validator(mode="before")
    @classmethod
    def _constrained_defaults(cls, data: Any) -> Any:
        is_constrained = isinstance(data, dict) and isinstance(data.get("constraints"), list)
        return with_defaults(data) if is_constrained else data

    @property
    def subject(self) -> str:
        """The name of what it trains on."""
        return self.dataset.uri if self.dataset and not self.environment else self.simulator.name

    @property
    def simulator(self) -> Environment:
        """The environment, for work that cannot do without one."""
        if self.environment is None:
            raise InputError("the job has no spec.environment to play in")
        return self.environment

    @property
    def info_metrics(self) -> list[str]:
        return self.environment.info_metrics if self.environment else []

    @property
    def wants_state(self) -> bool:
        models = (self.model, *(policy.model for policy in self.policies or ()))
        return any(model and model.central_critic for model in models)

    @property
    def points(self) -> bool:
        """Some policy's action chooses an entity."""
        models = (self.model, *(policy.model for policy in self.policies or ()))
        return any(model and model.pointer for model in models)

    def lanes_per_env(self, agents: int) -> int:
        """Of a policy with that many agents."""
        return 1 if self.self_play else agents

    @property
    def evaluation_environment(self) -> Environment:
        changes = self.evaluation and self.evaluation.environment
        return changes.over(self.simulator) if changes else self.simulator


class RLJob(Section):
    """One reinforcement-learning run."""

    api_version: Literal["rljob.dev/v1alpha1"]
    kind: Literal["RLJob"]
    metadata: Metadata
    spec: Spec
