"""From a manifest and an environment's spaces to the policies that will be trained."""

import fnmatch
from collections.abc import Mapping
from typing import NamedTuple

from gymnasium import Space
from gymnasium.spaces import Box

from rljob import spaces
from rljob._runtime.user_code.imports import import_module
from rljob._runtime.user_code.isolation import Isolation
from rljob.algorithms import base as algorithms
from rljob.connectors import AgentPipeline, Context, defaults, registry
from rljob.connectors.actions import is_bounded
from rljob.connectors.pipelines import below
from rljob.envs.agents import SOLE_AGENT, AgentSpaces, ToNormalize
from rljob.envs.games import extras
from rljob.envs.simulators.atari import is_atari
from rljob.errors import InputError, suggestion
from rljob.networks import torsos
from rljob.policies import policy_files
from rljob.policies.connectors import PolicyConnectors
from rljob.policies.planning import pretrained, resuming, sizes, transfer
from rljob.policies.spec import Conventions, PolicySpec
from rljob.policies.torch_policy import TorchPolicy
from rljob.spec import RLJob
from rljob.spec.algorithms import Algorithm
from rljob.spec.job import Spec
from rljob.spec.sections.agents import Connectors, Model, Policy
from rljob.storage import runs
from rljob.storage.folders import Folder

DEFAULT_POLICY = "default"
_CHECKPOINT = "the checkpoint"


class _Task(NamedTuple):
    """A policy of the manifest, with what the environment says of its agents."""

    policy: Policy
    members: list[str]
    context: Context
    clip: float | None
    """That of wrappers which normalise observations, if a policy can take their place."""
    state: Space | None


def plan(
    job: RLJob,
    agents: Mapping[str, AgentSpaces],
    stored: Mapping[str, PolicySpec] | None = None,
    state: Space | None = None,
) -> tuple[RLJob, dict[str, TorchPolicy]]:
    """The job with the defaults that its policies share filled in, and those policies.

    `stored` are the policies of the checkpoint that the job carries on from. They are built as
    they were stored, and need their `initFrom` no more. Any others have their first weights.
    `state` is the space of `env.state()`.
    """
    spec = sizes.with_unroll_length(job.spec, agents, stored or {})
    listed = spec.policies or [Policy(name=DEFAULT_POLICY, agents=["*"])]
    if spec.self_play and len(agents) < 2:
        raise InputError("selfPlay needs a PettingZoo environment with at least two agents")
    if stored:
        names = sorted(policy.name for policy in listed)
        resuming.require_same({"policies": sorted(stored)}, {"policies": names}, _CHECKPOINT)
    built = {}
    for policy, members in zip(listed, _assign(listed, list(agents)), strict=True):
        task = _task_of(policy, {agent: agents[agent] for agent in members}, state)
        if stored:
            built[policy.name] = _resume(spec, task, stored[policy.name])
        else:
            built[policy.name] = _start(spec, task)
    return job.changed(spec=_filled_in(spec, built)), built


def _assign(policies: list[Policy], agents: list[str]) -> list[list[str]]:
    members, left = [], agents
    for policy in policies:
        # Otherwise a misspelt agent would quietly go to a later policy's pattern.
        for pattern in policy.agents:
            if not any(_matches(agent, pattern) for agent in agents):
                raise InputError(
                    f"the policy {policy.name}: {pattern} matches none of the environment's "
                    f"agents ({_some(agents)}){suggestion(pattern, agents)}"
                )
        matched = [a for a in left if any(_matches(a, pattern) for pattern in policy.agents)]
        if not matched:
            raise InputError(f"the policy {policy.name} has no agent: those above it take them all")
        members.append(matched)
        left = [agent for agent in left if agent not in matched]
    if left:
        raise InputError(f"spec.policies has no policy for {_some(left)}")
    return members


def _matches(agent: str, pattern: str) -> bool:
    return agent == pattern or fnmatch.fnmatchcase(agent, pattern)


def _some(agents: list[str]) -> str:
    return ", ".join(agents[:8]) + (", ..." if len(agents) > 8 else "")


def _task_of(policy: Policy, agents: Mapping[str, AgentSpaces], state: Space | None) -> _Task:
    (first, shared), *others = agents.items()
    for agent, own in others:
        if own != shared:
            kind = "observation" if own.observation != shared.observation else "action"
            raise InputError(
                f"{first} and {agent} cannot share the policy {policy.name}, since their {kind} "
                "spaces differ: give each kind of agent its own in spec.policies, without selfPlay"
            )
    clip = shared.clip if isinstance(shared, ToNormalize) else None
    return _Task(policy, list(agents), Context(*shared), clip, state)


def _extended(spec: Spec, model: Model, task: _Task) -> Context:
    _, members, context, _, state = task
    if model.central_critic and not algorithms.load(spec.algorithm).central_critic:
        raise InputError(
            f"model.centralCritic is for ppo, appo and impala, not {spec.algorithm.name}"
        )
    if model.critic_only and not algorithms.load(spec.algorithm).privileged_critic:
        raise InputError(
            f"model.criticOnly is for ppo, appo, impala, sac and xqc, not {spec.algorithm.name}"
        )
    if model.pointer and not algorithms.load(spec.algorithm)._points:
        raise InputError(
            f"model.pointer is for ppo, appo, impala, dqn, apex and bc, not {spec.algorithm.name}"
        )
    if model.agent_id and members == [SOLE_AGENT]:
        raise InputError("model.agentId needs a PettingZoo environment")
    more = (len(members) if model.agent_id else None, state if model.central_critic else None)
    return context._replace(observation_space=extras.extended(context.observation_space, *more))


def _start(spec: Spec, task: _Task) -> TorchPolicy:
    """With the weights of `checkpoint.initFrom`, or else those of its own `initFrom`, if any."""
    policy = task.policy
    built = None
    if policy.init_from:
        built = _inherit(spec, task, _policy_in(policy.init_from, "spec.policies"))
    if not spec.checkpoint.init_from or policy.frozen or (built and built.spec.pretrained):
        return built or _create(spec, task, Conventions())
    source = _policy_in(spec.checkpoint.init_from, "spec.checkpoint")
    policy_specs, weights, _ = policy_files.load(source)
    stored = _named(policy_specs, policy.name, source)
    is_pretrained = stored.algorithm.is_offline or stored.pretrained
    has_other_sensors = transfer.has_other_sensors(stored, task.context)
    if not built and is_pretrained and not has_other_sensors:
        built = _inherit(spec, task, source)
        pretrained.check_manifest(*_given(spec, policy), built.spec, "checkpoint.initFrom")
        return built
    is_whole, weights = built is not None, below(weights, stored.name)
    model = transfer.model_for(_given(spec, policy)[0], stored, spec.algorithm)
    built = built or _create(
        spec, task._replace(policy=policy.changed(model=model)), stored.conventions
    )
    is_alike = not has_other_sensors and built.spec.model.critic_only == stored.model.critic_only
    if is_whole or (is_alike and not built.misfit(weights)):
        built.load_stored_weights(weights, source)
        return built
    (holder := TorchPolicy(stored)).load_stored_weights(weights, source)
    if transfer.transfer(holder, built, source):
        algorithm = pretrained.with_warmup(built.spec.algorithm)
        weights, built = built.weights(), TorchPolicy(built.spec.changed(algorithm=algorithm))
        built.load_weights(weights)
    return built


def _policy_in(run: str, field: str) -> str:
    with runs.named_by(field):
        return str(runs.policy_folder(Folder(run)))


def _create(spec: Spec, task: _Task, conventions: Conventions) -> TorchPolicy:
    """Derives all that the manifest leaves open."""
    model, given = _given(spec, task.policy)
    context, algorithm = _extended(spec, model, task), algorithms.load(spec.algorithm)
    _import_registrations(spec, given)
    in_network = algorithm.replays and not spec.algorithm.custom
    if task.clip and conventions.takes_raw_inputs:
        given = defaults.normalizing(given, task.clip, in_network)
    tables = conventions.standardizes_tables
    fitting = defaults.Fitting(
        atari=bool(spec.environment and is_atari(spec.environment)),
        recurrent=(model.core or algorithm.model_defaults.core).type != "none",
        normalize=not algorithm.replays,
        is_table=lambda part: tables and spaces.is_table(part, model.torso),
        any_scale=conventions.any_scale,
        double_precision=conventions.any_scale and algorithm.double_precision,
        any_bounds=conventions.any_bounds,
        in_network=in_network and conventions.replays_raw_observations,
        pointer=model.pointer,
    )
    connectors = defaults.complete(given, context, fitting)
    pipeline = AgentPipeline(defaults.specs(connectors.agent), context)
    if pipeline.left_to_network() and not (algorithm.replays or spec.algorithm.custom):
        raise InputError(
            f"connectors.agent: the network of {spec.algorithm.name} does not standardise "
            "observations, so leave inNetwork out of NormalizeObservations"
        )
    seen = pipeline.observation_space
    model = torsos.complete(model, seen, algorithm.model_defaults, tables)
    if spec.algorithm.is_offline and model.tanh_mean is None and _spans_one(connectors, context):
        model = model.changed(tanh_mean=True)
    sizes.check_memory(spec, model, seen)
    policy_spec = PolicySpec(
        name=task.policy.name,
        agents=task.members,
        frozen=task.policy.frozen,
        observationSpace=spaces.to_json(context.observation_space),
        actionSpace=spaces.to_json(context.action_space),
        algorithm=spec.algorithm,
        model=model,
        connectors=connectors,
        conventions=conventions,
    )
    return TorchPolicy(_trained_by(spec.algorithm, policy_spec))


def _resume(spec: Spec, task: _Task, stored: PolicySpec) -> TorchPolicy:
    """Only the algorithm's settings may differ from those that were stored."""
    policy, algorithm = task.policy, spec.algorithm
    model, given = _given(spec, policy)
    own = stored.changed(agents=task.members, frozen=policy.frozen)
    if "criticWarmupUpdates" in stored.algorithm.settings.to_dict() and (
        stored.pretrained or spec.checkpoint.init_from
    ):
        algorithm = pretrained.with_warmup(algorithm)
    if is_inherited := policy.init_from or stored.pretrained:
        _require_spaces(stored, task, _CHECKPOINT)
        if not policy.init_from:
            pretrained.check_manifest(model, given, stored, "checkpoint.initFrom")
    else:
        _import_registrations(spec, given)
        context = _extended(spec, model, task)
        own = own.changed(
            observation_space=spaces.to_json(context.observation_space),
            action_space=spaces.to_json(context.action_space),
            model=resuming.model_of(model, stored.model),
            connectors=resuming.connectors_of(given, stored.connectors, bool(task.clip)),
        )
    there, here = ({"policies": {policy.name: each.to_dict()}} for each in (stored, own))
    resuming.require_same(there, here, _CHECKPOINT)
    if not is_inherited:
        sizes.check_memory(spec, own.model, PolicyConnectors(own).agent_pipeline.observation_space)
    return TorchPolicy(own if is_inherited and policy.frozen else _trained_by(algorithm, own))


def _given(spec: Spec, policy: Policy) -> tuple[Model, Connectors]:
    return policy.model or spec.model, policy.connectors or spec.connectors


def _trained_by(algorithm: Algorithm, policy_spec: PolicySpec) -> PolicySpec:
    return policy_spec.changed(algorithm=_completed(algorithm, policy_spec))


def _completed(algorithm: Algorithm, policy_spec: PolicySpec) -> Algorithm:
    """A policy from a dataset keeps the larger networks' defaults."""
    fresh = policy_spec.conventions.small_mlp_defaults and not policy_spec.pretrained
    return algorithm.completed(fresh and policy_spec.model.is_small_mlp)


def _spans_one(connectors: Connectors, context: Context) -> bool:
    """Whether there are continuous actions, all of which go from -1 to 1 in the model's units."""
    boxes = [part for part in spaces.parts(context.action_space) if isinstance(part, Box)]
    normalized = any(each.name == "NormalizeActions" for each in connectors.action or ())
    return normalized and all(is_bounded(box).all() for box in boxes)


def _import_registrations(spec: Spec, given: Connectors) -> None:
    """A connector may be registered by the environment's module, which a learner seldom needs."""
    names = [connector.name for connector in (*(given.agent or ()), *(given.action or ()))]
    is_python = spec.environment and (spec.environment.id or spec.environment.factory)
    module = spec.simulator.name.rpartition(":")[0] if is_python else ""
    if module and not all(":" in name or registry.is_registered(name) for name in names):
        Isolation().call(import_module, module)


def _inherit(spec: Spec, task: _Task, source: str) -> TorchPolicy:
    """With the model, the connectors and the weights of the policy in the folder `source`."""
    policy, algorithm = task.policy, spec.algorithm
    policy_specs, weights, _ = policy_files.load(source)
    stored = _named(policy_specs, policy.name, source)
    own = stored.changed(name=policy.name, agents=task.members, frozen=policy.frozen)
    if goes_on_from_offline := stored.algorithm.is_offline and not policy.frozen:
        own = own.changed(pretrained=True)
    # Its weights are taken as they are only by the algorithm that made them.
    if adopts := goes_on_from_offline and stored.algorithm.name != algorithm.name:
        algorithm = pretrained.with_warmup(algorithm)
    built = TorchPolicy(own if policy.frozen else _trained_by(algorithm, own))
    if stored.model.agent_id and task.members != stored.agents:
        raise InputError(f"{source} knows the ids of {_some(stored.agents)}, and no others")
    _require_spaces(stored, task, source)
    holder = TorchPolicy(stored) if adopts else built
    holder.load_stored_weights(below(weights, stored.name), source)
    deviation = (policy.model or spec.model).initial_deviation
    if adopts:
        pretrained.adopt(built, holder, deviation)
    elif built.spec.pretrained and not policy.frozen:
        pretrained.set_deviation(built, deviation)
    return built


def _named(policy_specs: list[PolicySpec], name: str, source: str) -> PolicySpec:
    """A folder's only policy serves for any name."""
    for each in policy_specs:
        if each.name == name or len(policy_specs) == 1:
            return each
    names = ", ".join(each.name for each in policy_specs)
    raise InputError(f"{source} has no policy named {name}, only {names}")


def _require_spaces(stored: PolicySpec, task: _Task, source: str) -> None:
    seen, action_space = map(spaces.from_json, (stored.observation_space, stored.action_space))
    for theirs, ours in zip((extras.own_space(seen), action_space), task.context, strict=True):
        if theirs != ours:
            hint = ": give both jobs the same environment" if stored.algorithm.is_offline else ""
            agent = task.members[0]
            raise InputError(f"{source} was trained on {theirs}, but {agent} has {ours}{hint}")


def _filled_in(spec: Spec, built: Mapping[str, TorchPolicy]) -> Spec:
    def chosen(name: str) -> dict[str, object]:
        policy_spec = built[name].spec
        return {"model": policy_spec.model, "connectors": policy_spec.connectors}

    trained, *others = (policy for policy in built.values() if not policy.spec.frozen)
    algorithm = _completed(spec.algorithm, trained.spec)
    if all(_completed(spec.algorithm, each.spec) == algorithm for each in others):
        spec = spec.changed(algorithm=algorithm)
    envs = spec.actors.envs_per_actor or sizes.default_envs(spec, trained)
    spec = spec.changed(actors=spec.actors.changed(envs_per_actor=envs))
    if spec.policies is None:
        return spec.changed(**chosen(DEFAULT_POLICY))
    policies = [p if p.init_from else p.changed(**chosen(p.name)) for p in spec.policies]
    stop = spec.stop.changed(policy=spec.stop.policy or trained.spec.name)
    return spec.changed(policies=policies, stop=stop)
