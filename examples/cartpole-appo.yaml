# CartPole with APPO, which trains on each step several times.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: cartpole-appo
  labels: {rljob.dev/quick: "true"}
spec:
  environment:
    id: CartPole-v1
  algorithm:
    appo:
      learningRate: 3e-4
  actors:
    replicas: 2
  # The target is judged on the very weights that are saved.
  evaluation: {episodes: 100, intervalEnvSteps: 75000}
  stop:
    meanReturn: 475
    envSteps: 1000000
