# Locomotion that ends with a fall. Needs the extra `mujoco`.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: hopper
  labels: {rljob.dev/actions: continuous}
spec:
  environment:
    id: Hopper-v5
  algorithm:
    ppo: {}
  stop:
    meanReturn: 2000
    envSteps: 1000000
