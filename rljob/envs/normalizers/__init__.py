"""Gymnasium's normalising wrappers, whose running statistics are no part of a policy."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from rljob.envs import wrapper_statistics
from rljob.envs.normalizers import observations, rewards

_FIRST_REVISION = 2


class Raw(NamedTuple):
    """What a policy takes as the simulator gives it, even if a wrapper would normalise it."""

    observations: bool = True
    rewards: bool = False
    """For training too. A recurrent model reads them when it acts, and a dataset holds them."""

    @classmethod
    def of(cls, revision: int | None, recurrent: bool) -> "Raw":
        is_recent = (revision or 0) >= _FIRST_REVISION
        return cls(is_recent, is_recent and recurrent)


def for_play(env: Any, policy: Mapping[str, Any] | None, statistics: str) -> Any:
    """The environment as a user's own loop needs it. `policy` is as in `policy.json`."""
    recurrent = bool(policy and policy["model"].get("core", {}).get("type", "none") != "none")
    raw = Raw.of(policy.get("revision"), recurrent) if policy else Raw()
    if raw.observations:
        observations.switch_off(env)
    wrapper_statistics.load(wrapper_statistics.running([env]), statistics, frozen=True)
    if (raw.rewards or not recurrent) and rewards.tap(env):
        env = rewards.Earned(env)
    return observations.Marked(env) if statistics and raw.observations else env
