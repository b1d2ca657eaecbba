# Only costs, and no termination.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: pendulum
  labels: {rljob.dev/actions: continuous}
spec:
  environment:
    id: Pendulum-v1
  algorithm:
    ppo: {}
  stop:
    meanReturn: -200
    envSteps: 300000
