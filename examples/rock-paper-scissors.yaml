# A game in which a policy that plays only itself goes round in circles, and a pool settles.
# Needs the extra 'pettingzoo'.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: rock-paper-scissors
spec:
  environment:
    factory: pettingzoo.classic.rps.rps:parallel_env
    kwargs: {max_cycles: 1}
  selfPlay:
    snapshotEnvSteps: 1000
    opponents: [{name: random, share: 0}]
  algorithm:
    ppo: {unrollLength: 16, epochs: 4, entropyWeight: 0.15, learningRateSchedule: constant}
  actors:
    envsPerActor: 64
  stop:
    envSteps: 100000
