# A dense reward, and a time limit.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: cartpole
  labels: {rljob.dev/actions: discrete}
spec:
  environment:
    id: CartPole-v1
  algorithm:
    ppo: {}
  stop:
    meanReturn: 475
    envSteps: 100000
