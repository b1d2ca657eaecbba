# A discrete state, random moves and a rare reward.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: frozen-lake
  labels: {rljob.dev/actions: discrete}
spec:
  environment:
    id: FrozenLake-v1
  algorithm:
    ppo: {}
  stop:
    meanReturn: 0.7
    envSteps: 300000
