"""The code and the variables that a manifest or a policy names, for `trust` to judge."""

from rljob._runtime.user_code.trust import Named, connecting, naming, running
from rljob.spec import tasks
from rljob.spec.algorithms import Algorithm
from rljob.spec.job import Spec
from rljob.spec.sections.agents import Connectors, Environment, Model


def of_environment(environment: Environment) -> list[Named]:
    if environment.command:
        named = running(environment.name, environment.command, environment.kwargs)
    elif environment.address:
        named = connecting(environment.address, environment.kwargs)
    else:
        named = naming("import" if environment.id else "call", environment.name, environment.kwargs)
    for wrapper in environment.wrappers:
        named += naming("call", wrapper.name, wrapper.kwargs)
    return named


def of_policy(algorithm: Algorithm, model: Model, connectors: Connectors) -> list[Named]:
    named = naming("import", model.torso, model.kwargs)
    if name := algorithm.users_class:
        named += naming("import", name, algorithm.settings.to_dict().get("parameters"))
    for connector in (*(connectors.agent or ()), *(connectors.action or ())):
        # One by one, since a stored policy has the defaults filled in beside them.
        named += naming("import", connector.name)
        for pair in connector.parameters.items():
            named += naming("import", connector.name, dict([pair]))
    return named


def of_evaluation(spec: Spec) -> list[Named]:
    """Without the policies, each of which is judged when it is loaded."""
    fixed = spec.self_play.fixed if spec.self_play else ()
    played = [tasks.of_group(spec, name) for name in spec.actors.sizes() if spec.environment]
    return [
        *(named for own in played for named in of_environment(own.evaluation_environment)),
        *(Named("call", each.function) for each in fixed if each.function),
        *(Named("fetch", each.run) for each in fixed if each.run and ":" in each.run),
    ]


def of_job(spec: Spec) -> list[Named]:
    """All that the run which it leaves could name again."""
    named = of_evaluation(spec)
    if (hindsight := spec.algorithm.hindsight) and hindsight.reward:
        named += naming("call", hindsight.reward)
    for environment in filter(None, (spec.environment, *tasks.environments(spec))):
        named += of_environment(environment)
    for part in (spec, *(spec.policies or ())):
        named += of_policy(
            spec.algorithm, part.model or spec.model, part.connectors or spec.connectors
        )
    return named
