apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: cartpole-dqn
  labels: {rljob.dev/quick: "true"}
spec:
  environment:
    id: CartPole-v1
  algorithm:
    dqn: {}
  evaluation: {episodes: 20, intervalEnvSteps: 4000}
  stop:
    meanReturn: 475
    envSteps: 150000
