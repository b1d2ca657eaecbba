# Needs the extra `mujoco`. The target is RL Baselines3 Zoo's return after as many steps.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: half-cheetah-ppo
spec:
  environment:
    id: HalfCheetah-v5
  algorithm:
    ppo: {discount: 0.98, learningRate: 4e-4}
  model:
    hiddenSizes: [128, 128]
    activation: relu
    initialDeviation: 0.5
  evaluation: {episodes: 16, intervalEnvSteps: 100000}
  stop:
    meanReturn: 5819
    envSteps: 1000000
