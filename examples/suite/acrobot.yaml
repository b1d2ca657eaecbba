# A goal that must first be found by chance.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: acrobot
  labels: {rljob.dev/actions: discrete}
spec:
  environment:
    id: Acrobot-v1
  algorithm:
    ppo: {}
  stop:
    meanReturn: -100
    envSteps: 200000
