"""The rules that span the sections of `spec`, each in CEL for the API server and in Python."""

import operator
import re
from typing import Any, get_args

from rljob.errors import suggestion
from rljob.spec.algorithms import Algorithm
from rljob.spec.sections.rules import Rule, equals, has, require, unique

_SELF_PLAY_METRIC = "^(rating$|win_rate/|loss_rate/)"
_OFFLINE = has("algorithm.bc", "algorithm.iql")
_ONE_LEARNER = equals("learner.replicas", 1)
_FOLLOWS = "(!has({0}.actors.groups) || {0}.actors.groups.exists(g, !has(g.replicas)))"
_SIZES_NO_GROUP = (
    "actors.replicas and actors.autoscale size only the groups that leave out replicas, and "
    "every group sets its own"
)


def fewest_actors(spec: str) -> str:
    """`Actors.fewest`, in CEL."""
    actors = f"{spec}.actors"
    each = f"(has({actors}.autoscale) ? {actors}.autoscale.minReplicas : {actors}.replicas)"
    grouped = f"{actors}.groups.map(g, has(g.replicas) ? g.replicas : {each}).sum()"
    return f"(has({actors}.groups) ? {grouped} : {each})"


def _one_learner_for(algorithm: str, because: str) -> Rule:
    message = f"algorithm.{algorithm} needs learner.replicas to be 1: {because}"
    return require(message, _ONE_LEARNER | ~has(f"algorithm.{algorithm}"))


def _equal_shares(algorithm: str, length: str | None = None) -> Rule:
    """`length` names the setting of which each learner's share must be a multiple."""
    own = f"self.algorithm.{algorithm}"
    unit = f"self.learner.replicas * {own}.{length}" if length else "self.learner.replicas"

    def sizes(spec: Any) -> tuple[int, int]:
        settings = spec.algorithm.settings.to_dict()
        return settings["batchSize"], spec.learner.replicas * settings.get(length, 1)

    return Rule(
        f"learners take equal shares, so algorithm.{algorithm}.batchSize must be a multiple of "
        f"learner.replicas{f' times {length}' if length else ''}",
        f"self.learner.replicas == 1 || !has({own}) || {unit} < 1 || "
        f"{own}.batchSize % ({unit}) == 0",
        lambda self: self.algorithm.name != algorithm or operator.mod(*sizes(self)) == 0,
        lambda self: ", and {} is not one of {}".format(*sizes(self)),
    )


def _schedulable(algorithm: str) -> Rule:
    [settings, _] = get_args(Algorithm.model_fields[algorithm].annotation)
    targets = [f"algorithm.{name}" for name in settings.schedulable]

    def wrong(spec: Any) -> list[str]:
        named = (each.target for each in spec.schedules or () if spec.algorithm.name == algorithm)
        return [each for each in named if each.startswith("algorithm.") and each not in targets]

    return Rule(
        f"of {algorithm}'s settings, schedules can change only {', '.join(settings.schedulable)}",
        f"!has(self.schedules) || !has(self.algorithm.{algorithm}) || "
        f"self.schedules.all(s, !s.target.startsWith('algorithm.') || s.target in {targets})",
        lambda self: not wrong(self),
        lambda self: f", not {wrong(self)[0]}{suggestion(wrong(self)[0], targets)}",
    )


SPEC_RULES = (
    require("environment is required, except by bc and iql", has("environment") | _OFFLINE),
    require("bc and iql need a dataset", has("dataset") | ~_OFFLINE),
    require(
        "ppo, appo and impala have no replay for a dataset: clone it with bc, and start from "
        "that run with checkpoint.initFrom",
        ~(has("dataset") & has("algorithm.ppo", "algorithm.appo", "algorithm.impala")),
    ),
    require(
        "a dataset trains one policy on one learner, without policies or selfPlay",
        ~has("dataset") | (_ONE_LEARNER & ~has("policies", "selfPlay")),
    ),
    require(
        "the actors of bc and iql only evaluate, so they take neither autoscale nor central "
        "inference",
        ~_OFFLINE | (~has("actors.autoscale") & equals("actors.inference", "local")),
    ),
    require(
        "evaluation and stop.meanReturn need an environment",
        has("environment") | ~has("evaluation", "stop.meanReturn"),
    ),
    require("actors.groups need an environment", has("environment") | ~has("actors.groups")),
    unique("actors.groups", "name"),
    Rule(
        _SIZES_NO_GROUP,
        f"{_FOLLOWS.format('self')} || self.actors.replicas <= 1 && !has(self.actors.autoscale)",
        lambda self: (
            self.actors.followers or (self.actors.replicas <= 1 and not self.actors.autoscale)
        ),
    ),
    # `kubectl scale --replicas=0` must not be taken and ignored.
    Rule(
        f"{_SIZES_NO_GROUP}: edit a group's replicas, or set suspend",
        f"{_FOLLOWS.format('self')} || {_FOLLOWS.format('oldSelf')} || "
        "self.actors.replicas != 0 || oldSelf.actors.replicas == 0",
        lambda self: True,
    ),
    unique("policies", "name"),
    Rule(
        "at least one of policies must not be frozen",
        "!has(self.policies) || self.policies.exists(p, !p.frozen)",
        lambda self: self.policies is None or any(not p.frozen for p in self.policies),
    ),
    Rule(
        "stop.policy must name one of policies",
        "!has(self.stop.policy) || "
        "has(self.policies) && self.policies.exists(p, p.name == self.stop.policy)",
        lambda self: self.stop.policy in (None, *(p.name for p in self.policies or ())),
    ),
    require(
        "constraints need ppo or appo, without selfPlay",
        ~has("constraints") | (has("algorithm.ppo", "algorithm.appo") & ~has("selfPlay")),
    ),
    unique("schedules", "target"),
    *(_schedulable(name) for name in Algorithm.model_fields if name != "custom"),
    Rule(
        "evaluation.metric must be one of infoMetrics",
        "!has(self.evaluation) || !has(self.evaluation.metric) || has(self.selfPlay) && "
        f"self.evaluation.metric.matches('{_SELF_PLAY_METRIC}') || self.evaluation.metric in ("
        "has(self.evaluation.environment) && has(self.evaluation.environment.infoMetrics) "
        "? self.evaluation.environment.infoMetrics "
        ": has(self.environment) ? self.environment.infoMetrics : [])",
        lambda self: (
            self.evaluation is None
            or self.evaluation.metric in (None, *self.evaluation_environment.info_metrics)
            or bool(self.self_play and re.match(_SELF_PLAY_METRIC, self.evaluation.metric))
        ),
        lambda self: f", and {self.evaluation.metric} is not",
    ),
    Rule(
        "a win rate or a loss rate in evaluation.metric must name an opponent of selfPlay",
        "!has(self.evaluation) || !has(self.evaluation.metric) || !has(self.selfPlay) || "
        "!self.evaluation.metric.matches('^(win|loss)_rate/') || (has(self.selfPlay.opponents) "
        "? self.selfPlay.opponents.exists(o, self.evaluation.metric.endsWith('/' + o.name)) "
        ": self.evaluation.metric.endsWith('/random'))",
        lambda self: (
            not (self.self_play and self.evaluation)
            or not re.match("(win|loss)_rate/", metric := self.evaluation.metric or "")
            or any(metric.endswith(f"/{each.name}") for each in self.self_play.fixed)
        ),
    ),
    require(
        "selfPlay trains one policy for every seat, so it cannot have policies",
        ~(has("selfPlay") & has("policies")),
    ),
    Rule(
        "stop.rating needs selfPlay, with a poolSize of at least 2",
        "!has(self.stop.rating) || has(self.selfPlay) && self.selfPlay.poolSize >= 2",
        lambda self: (
            self.stop.rating is None or bool(self.self_play and self.self_play.pool_size >= 2)
        ),
    ),
    Rule(
        "stop.winRates must name opponents of selfPlay",
        "!has(self.stop.winRates) || self.stop.winRates.all(n, has(self.selfPlay) && "
        "(has(self.selfPlay.opponents) "
        "? self.selfPlay.opponents.exists(o, o.name == n) : n == 'random'))",
        lambda self: all(
            self.self_play and name in (each.name for each in self.self_play.fixed)
            for name in self.stop.win_rates or ()
        ),
    ),
    _one_learner_for("custom", "rljob cannot average its gradients"),
    _one_learner_for("ddppo", "its world model is fitted to all the data in one place"),
    require(
        "algorithm.ppo cannot use actors.autoscale: more actors make its rounds larger, "
        "and no shorter",
        ~(has("algorithm.ppo") & has("actors.autoscale")),
    ),
    _equal_shares("impala", "unrollLength"),
    _equal_shares("appo", "unrollLength"),
    _equal_shares("ppo"),
    _equal_shares("dqn"),
    _equal_shares("apex"),
    _equal_shares("r2d2", "sequenceLength"),
    _equal_shares("sac"),
    _equal_shares("xqc"),
    Rule(
        "each learner needs an actor of its own, so actors.replicas "
        "(or autoscale.minReplicas, or the sum over groups) must not be below learner.replicas",
        f"[{fewest_actors('self')}].all(n, n == 0 || n >= self.learner.replicas)",
        lambda self: not 0 < self.actors.fewest < self.learner.replicas,
        lambda self: f", as {self.actors.fewest} is below {self.learner.replicas}",
    ),
)
