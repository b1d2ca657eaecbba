# Training starts one digit from the end, and evaluations always face the whole lock.
# Run it from this folder, which holds its module.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: curriculum
spec:
  environment:
    factory: combination_lock:CombinationLock
  algorithm:
    ppo: {unrollLength: 32, epochs: 4, learningRate: 3e-3, entropyWeight: 0.02}
  actors:
    envsPerActor: 32
  schedules:
    - {target: environment.level, points: [[0, 1], [60000, 16]]}
  evaluation:
    episodes: 2
    intervalEnvSteps: 5000
  stop:
    meanReturn: 1
    envSteps: 100000
