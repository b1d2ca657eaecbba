"""Making the environments that `spec.environment` describes."""

import contextlib
import copy
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from rljob._credentials import revealed
from rljob._runtime.user_code.imports import call, import_module, import_object
from rljob.envs.programs.env import ProgramEnv
from rljob.envs.simulators.atari import AtariFrames, OneGame, is_atari
from rljob.envs.vectors import autoreset
from rljob.envs.vectors.factories import INDEX, AsNumpy, OneOfVector, call_factory, parameters
from rljob.envs.wrappers import MaskFromInfo
from rljob.errors import InputError, suggestion
from rljob.spec.sections.agents import Environment

# Ids that an extra's package registers when it is imported.
_FAMILIES = {
    "ALE/": ("ale_py", "atari"),
    "MiniGrid-": ("minigrid", "minigrid"),
    "BabyAI-": ("minigrid", "minigrid"),
}


def make_one(environment: Environment, index: int = 0, seed: int = 0, /, **more_kwargs: Any) -> Any:
    """One Gymnasium or PettingZoo environment, inside its wrappers.

    `seed` is only for a vector factory that takes one.
    """
    if (vector := make_vector(environment, 1, seed, index, **more_kwargs)) is not None:
        return OneOfVector(vector)
    return make_plain(environment, index, **more_kwargs)


def make_plain(environment: Environment, index: int, /, **more_kwargs: Any) -> Any:
    """As `make_one`, for one that is known not to be a vector."""
    # Copies, since a constructor may change or keep what it is given.
    kwargs = _with_index(environment, revealed(environment.kwargs) | more_kwargs, index)
    env: Any
    with _manifest_mistakes(environment.name, kwargs):
        if environment.command:
            words = list(map(str, revealed(environment.command)))
            env = ProgramEnv(environment.name, words, kwargs, index)
        elif environment.address:
            from rljob.envs.simulators.remote import RemoteEnv

            env = RemoteEnv(environment.address, kwargs, index)
        elif environment.factory:
            env = call(environment.factory, import_object(environment.factory), kwargs=kwargs)
        elif is_atari(environment):
            env = OneGame(AtariFrames(_registered(environment.name), 1, 1, kwargs))
        else:
            env = gym.make(_registered(environment.name), **{"disable_env_checker": True, **kwargs})
    if _is_instance(env, "dm_env", "Environment"):
        from rljob.envs.simulators.deepmind import DmEnv

        env = DmEnv(env)
    if _is_instance(env, "shimmy.openspiel_compatibility", "OpenSpielCompatibilityV0"):
        from rljob.envs.simulators.openspiel import OpenSpielRules

        env = MaskFromInfo(OpenSpielRules(env))
    if isinstance(env, VectorEnv):
        raise InputError(
            f"{environment.name} gave a vector environment, so it must be a factory with a "
            "parameter named num_envs"
        )
    env = _wrapped(env, environment)
    if not (isinstance(env, gym.Env) or is_multi_agent(env)):
        source = environment.wrappers[-1].name if environment.wrappers else environment.name
        raise InputError(
            f"{source} gave a {type(env).__name__}, which is not one Gymnasium, "
            "PettingZoo or dm_env environment"
        )
    return env


def make_vector(
    environment: Environment, count: int, seed: int, index: int = 0, /, **more_kwargs: Any
) -> VectorEnv | None:
    """What a vector factory makes, inside its wrappers. None for any other kind of environment."""
    if not (name := environment.factory):
        return None
    kwargs = _with_index(environment, revealed(environment.kwargs) | more_kwargs, index)
    # Some vectors, such as ALE's, write their mode into the metadata that all others inherit.
    VectorEnv.metadata.pop(autoreset.MODE, None)
    with _manifest_mistakes(name, kwargs):
        envs = call_factory(name, factory := import_object(name), kwargs, count, seed)
    if envs is None:
        return None
    for wrapper in environment.wrappers:
        kind = import_object(wrapper.name)
        if isinstance(kind, type) and issubclass(kind, gym.Wrapper):
            raise InputError(
                f"{wrapper.name} wraps one environment, and {name} makes a vector of them: "
                "use one of gymnasium.wrappers.vector"
            )
    envs = autoreset.declared(name, AsNumpy(envs), (factory, repr(environment.kwargs)))
    if not isinstance(envs := _wrapped(envs, environment), VectorEnv):
        raise InputError(f"{environment.wrappers[-1].name} must give a vector environment")
    return envs


def has_vector_form(environment: Environment) -> bool:
    if not environment.id or environment.wrappers or environment.vectorization == "plain":
        return False
    spec = gym.spec(_registered(environment.name))
    return spec.vector_entry_point is not None and not spec.additional_wrappers


def make_native(environment: Environment, count: int, threads: int) -> VectorEnv | None:
    """The environment's own vector form, if it has one that can stand for `make_one`'s."""
    if not has_vector_form(environment):
        return None
    env_id, kwargs = _registered(environment.name), revealed(environment.kwargs)
    if is_atari(environment):
        with _manifest_mistakes(env_id, kwargs):
            return AtariFrames(env_id, count, threads, kwargs)
    name = f"the vector form of {env_id}, which `vectorization: plain` would avoid"
    with _manifest_mistakes(name, [*kwargs, "max_episode_steps"]):
        envs = gym.make_vec(env_id, count, "vector_entry_point", **kwargs)
    if autoreset.mode_of(envs) != AutoresetMode.NEXT_STEP:
        envs.close()
        return None
    return envs


def parameters_of(environment: Environment) -> set[str]:
    """Those of its factory, unless `kwargs` give `index`, which then has the user's meaning."""
    own = parameters(import_object(environment.factory)) if environment.factory else set()
    return own - ({INDEX} & environment.kwargs.keys())


def is_built_in(environment: Environment) -> bool:
    """It is one of Gymnasium's or of an extra's, and no wrapper of the user's is around it."""
    is_plain = all(each.name.startswith(("gymnasium", "rljob")) for each in environment.wrappers)
    return is_plain and environment.id is not None and ":" not in environment.id


def is_multi_agent(env: Any) -> bool:
    return _is_instance(env, "pettingzoo", "ParallelEnv") or is_turn_based(env)


def is_turn_based(env: Any) -> bool:
    return _is_instance(env, "pettingzoo", "AECEnv")


def _with_index(environment: Environment, kwargs: dict[str, Any], index: int) -> dict[str, Any]:
    return {INDEX: index} | kwargs if INDEX in parameters_of(environment) else kwargs


def _wrapped(env: Any, environment: Environment) -> Any:
    for wrapper in environment.wrappers:
        kind = import_object(wrapper.name)
        try:
            env = call(wrapper.name, kind, env, kwargs=copy.deepcopy(wrapper.kwargs))
        except (AssertionError, AttributeError, TypeError) as error:
            if lists := _lists_that_should_be_arrays(kind, env, wrapper.kwargs):
                raise InputError(
                    f"{wrapper.name} needs a NumPy array for {' and '.join(lists)}, and YAML gives "
                    f"a list ({error!r:.100}): name a function of your own that converts it and "
                    "returns the wrapped environment"
                ) from None
            raise
    return env


def _lists_that_should_be_arrays(kind: Any, env: Any, kwargs: dict[str, Any]) -> list[str]:
    """None of them, unless arrays cure the error, which may be a bug in the wrapper."""
    lists = [name for name, value in kwargs.items() if isinstance(value, list)]
    with contextlib.suppress(Exception):
        if lists:
            kind(env, **kwargs | {name: np.array(kwargs[name], np.float32) for name in lists})
        return lists
    return []


def _is_instance(env: Any, module: str, name: str) -> bool:
    """Needs no import of an optional package, which has no instances until it is imported."""
    return module in sys.modules and isinstance(env, getattr(sys.modules[module], name))


def _registered(name: str) -> str:
    module, _, env_id = name.rpartition(":")
    if module:
        import_module(module)
    for prefix, (package, extra) in _FAMILIES.items():
        if env_id.startswith(prefix):
            import_module(package, f"{env_id} needs rljob's extra '{extra}'")
    if env_id not in gym.registry:
        near = suggestion(env_id, gym.registry) or "."
        if callable(getattr(sys.modules.get(module), env_id, None)):
            near = f"; {name} is a class or function, so give it as environment.factory"
        elif not module:
            near += f" If a package registers it, name that too, as in my_package:{env_id}"
        raise InputError(
            f"environment.id: there is no environment {env_id}{near}".removesuffix(".")
        )
    if gym.spec(env_id).entry_point is None:
        raise InputError(f"environment.id: {env_id} needs an entry_point beside its vector form")
    return env_id


@contextlib.contextmanager
def _manifest_mistakes(name: str, keywords: Iterable[str]) -> Iterator[None]:
    """Any keyword but those given is a bug in the user's code, which keeps its traceback."""
    try:
        yield
    except gym.error.DependencyNotInstalled as error:
        if extra := re.search(r"gymnasium\[(mujoco|box2d)\]", str(error)):
            raise InputError(f"{name} needs rljob's extra '{extra[1]}'") from None
        raise InputError(f"{name}: {error}") from None
    except TypeError as error:
        cause = str(error).partition(" was raised from")[0]
        if not any(f"got an unexpected keyword argument {word!r}" in cause for word in keywords):
            raise
        raise InputError(f"environment.kwargs do not fit {name}: {cause}") from None
