"""A job for each algorithm that is small enough to train in a moment, and to keep as a fixture."""

SOFT = {"batchSize": 16, "learningStarts": 64, "capacity": 1000, "updatesPerStep": 0.1}
Q = {"unrollLength": 4, "batchSize": 32, "learningStarts": 64, "capacity": 1000, "replayRatio": 2}
SETTINGS = {
    "ppo": {"unrollLength": 8, "batchSize": 16, "epochs": 2},
    "impala": {"unrollLength": 8, "batchSize": 32},
    "appo": {"unrollLength": 8, "batchSize": 32, "epochs": 2, "optimizer": "rmsprop"},
    "dqn": Q,
    "apex": Q,
    "r2d2": Q | {"sequenceLength": 4, "burnIn": 2},
    "sac": SOFT,
    "xqc": SOFT | {"criticSizes": [8], "atoms": 11, "policyDelay": 2},
    "ddppo": SOFT | {"worldModel": {"members": 2, "elites": 1, "width": 4, "maxEpochs": 2}},
    "custom": {"name": "examples.reinforce:Reinforce", "unrollLength": 8, "batchSize": 32},
}


def small(algorithm, steps, settings=(), **spec):
    return {
        "environment": "Pendulum-v1" if algorithm in ("sac", "xqc", "ddppo") else "CartPole-v1",
        "algorithm": {algorithm: SETTINGS[algorithm] | dict(settings)},
        "model": {
            "hiddenSizes": [8],
            "core": {"type": "lstm" if algorithm == "r2d2" else "none", "size": 4},
        },
        "actors": {"envsPerActor": 4},
        "stop": {"envSteps": steps},
        **spec,
    }
