# Held out: the defaults are not chosen on it. Needs the extra `mujoco`.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: walker2d
  labels: {rljob.dev/actions: continuous}
spec:
  environment:
    id: Walker2d-v5
  algorithm:
    ppo: {}
  stop:
    meanReturn: 2000
    envSteps: 1000000
