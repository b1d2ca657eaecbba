# The settings of RL Baselines3 Zoo, but for a clip ratio that stays as it is.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: cartpole-ppo
  labels: {rljob.dev/quick: "true"}
spec:
  environment:
    id: CartPole-v1
  algorithm:
    ppo:
      unrollLength: 32
      batchSize: 256
      epochs: 20
      discount: 0.98
      traceDecay: 0.8
      learningRate: 1e-3
  actors:
    envsPerActor: 8
  evaluation: {episodes: 24, intervalEnvSteps: 5000}
  stop:
    meanReturn: 475
    envSteps: 100000
