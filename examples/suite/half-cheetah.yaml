# Locomotion with poor gaits to get stuck in. Needs the extra `mujoco`.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: half-cheetah
  labels: {rljob.dev/actions: continuous}
spec:
  environment:
    id: HalfCheetah-v5
  algorithm:
    ppo: {}
  stop:
    meanReturn: 4000
    envSteps: 1000000
