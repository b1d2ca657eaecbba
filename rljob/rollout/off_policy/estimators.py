"""The two estimates of a policy's return, and when a log cannot support them."""

import math
from typing import NamedTuple

import numpy as np

from rljob.rollout.intervals import t_quantile
from rljob.rollout.off_policy import behaviour
from rljob.rollout.off_policy.fitted_q import GROUPS, FittedQ
from rljob.rollout.off_policy.replaying import MOST_NUMBERS, Replayed
from rljob.rollout.off_policy.steps import Steps, Unsupported

LEAST_EPISODES = 30
"""That an estimate must effectively rest on."""
_CONFIDENCE = 0.95
# Propensities may have been rounded.
_TOLERANCE = 0.02
_MODELS, _RIDGE = 3, 0.01


class Found(NamedTuple):
    method: str
    mean: float
    error: float
    """Half of the interval that the variation within the log gives."""
    effective_episodes: float

    def interval(self, returns: np.ndarray) -> tuple[float, float]:
        """It allows for the log's extreme returns, even if the episodes that count lack them."""
        extremes = np.array([self.mean - returns.min(), returns.max() - self.mean]).clip(0)
        below, above = np.hypot(self.error, 3 * extremes / self.effective_episodes).tolist()
        return self.mean - below, self.mean + above


def step_ratios(steps: Steps, replayed: Replayed) -> np.ndarray:
    """They average 1 if the log's policy could take every action that this one takes."""
    ratios: np.ndarray = replayed.chance[steps.row] / steps.propensity
    if _is_clearly_not_one(ratios):
        cause = "the log's policy never takes some of this one's actions, or " * bool(
            ratios.mean() < 1
        )
        raise Unsupported(
            f"the importance ratios average {ratios.mean():.3g} and not 1, so {cause}propensity "
            "is not the probability with which the logged action was taken. If only some requests "
            "explored, keep only those"
        )
    return ratios


def doubly_robust(steps: Steps, replayed: Replayed, ratios: np.ndarray) -> Found:
    """Jiang and Li (2016). Each episode's Q comes from a fit to the other episodes."""
    weights = _products(steps, ratios)
    final = weights[steps.last]
    effective = float(final.sum() ** 2 / (final @ final)) if final.any() else 0
    _require_enough(effective, steps)
    if _is_clearly_not_one(final):
        raise Unsupported(f"its episodes' importance weights average {final.mean():.3g} and not 1")
    model, horizon = FittedQ(steps, replayed, most_waves=64, seed=0), steps.horizon
    left, last = horizon - steps.age, steps.last
    logged, own, after = np.zeros((3, len(weights)))
    is_cut = steps.is_cut
    for number, group in enumerate(model.groups):
        fitted, cut = model.fit(ridge=1, without=number).weights(horizon), group[is_cut[group]]
        logged[group], own[group] = model.predict(fitted, steps.row[group], left[group])
        after[cut] = model.predict(fitted, steps.row[cut] + 1, left[cut] - 1)[1]
    after[~last] = own[1:][~last[:-1]]
    surprises = (steps.reward + after - logged) * ~(is_cut & ~steps.has_outcome)
    values = own[steps.age == 0] + steps.totals(weights * surprises)
    error = t_quantile(effective - 1, _CONFIDENCE) * values.std(ddof=1) / len(values) ** 0.5
    # For this share of the policy's episodes, only the model speaks.
    lacking = max(0, abs(1 - final.mean()) - 2 * _standard_error(final))
    error += 2 * lacking * steps.totals(steps.reward).std()
    return Found("doubly robust", float(values.mean()), float(error), effective)


def fitted_q(steps: Steps, replayed: Replayed) -> Found:
    """Its error is the jackknife's, the spread of several sets of features, and the ridge's."""
    horizon, means, variances, effective = steps.horizon, [], [], math.inf
    size = np.mean(steps.totals(steps.reward) ** 2) ** 0.5
    has_choices = replayed.seen.shape[1] and np.ptp(replayed.choice) > 0
    rarities = behaviour.rarities(steps, replayed) if has_choices else None
    for seed in range(_MODELS):
        model = FittedQ(steps, replayed, 256, seed, rarities)
        if not model.is_faithful:
            raise Unsupported(
                "fitted Q evaluation needs a policy with no LSTM, whose observations are up to "
                f"{MOST_NUMBERS} numbers, and fewer if it has many choices: log propensities"
            )
        with np.errstate(over="ignore", invalid="ignore"):
            fit = model.fit(_RIDGE)
            visits = fit.visits(horizon)
            shares, length = (fit.inverse @ visits[..., None])[..., 0], visits[:, 0].sum()
            # The fit is a weighted sum of rewards (Duan and Wang 2020), and this is Kish's size.
            own = length / np.sum(visits * shares) if 0.5 < length < 1.5 * horizon else 0
        _require_enough(effective := min(effective, own, steps.episodes), steps)
        again = [model.fit(_RIDGE, without=group).value(horizon) for group in range(GROUPS)]
        means.append(fit.value(horizon))
        unseen = _RIDGE * np.linalg.norm(shares) * size / length
        variances.append((GROUPS - 1) * np.var(again) + unseen**2)
        if not model.waves:
            break
    variance = np.mean(variances) + (np.var(means, ddof=1) if means[1:] else 0)
    if not math.isfinite(variance):
        raise Unsupported("fitted Q evaluation does not settle on it")
    error = t_quantile(GROUPS - 1, _CONFIDENCE) * variance**0.5
    return Found("fitted Q evaluation", float(np.mean(means)), float(error), float(effective))


def _products(steps: Steps, ratios: np.ndarray) -> np.ndarray:
    """Of each episode's ratios so far."""

    def so_far(values: np.ndarray) -> np.ndarray:
        sums = np.cumsum(values)
        return np.asarray(sums - (sums - values)[steps.age == 0][steps.episode])

    logs = so_far(np.log(np.where(ratios > 0, ratios, 1)))
    return np.asarray(np.exp(logs.clip(max=300)) * (so_far(ratios == 0) == 0))


def _standard_error(values: np.ndarray) -> float:
    return float(values.std() / len(values) ** 0.5)


def _is_clearly_not_one(weights: np.ndarray) -> bool:
    """Rare large weights are seldom all in a sample, which then understates its own error."""
    mean = weights.mean()
    error = _standard_error(weights) / min(1, mean) ** 0.5 if mean else 0
    return bool(abs(mean - 1) > _TOLERANCE + 4 * error)


def _require_enough(effective: float, steps: Steps) -> None:
    if not effective >= LEAST_EPISODES:
        raise Unsupported(
            f"the policy acts so unlike it that its {steps.episodes:,} episodes are worth "
            f"{effective:.1f}, and {LEAST_EPISODES} are needed: log more, or with more exploration"
        )
