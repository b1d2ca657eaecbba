# Needs the extra `mujoco`, and about half an hour of one core.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: half-cheetah-sac
spec:
  environment:
    id: HalfCheetah-v5
  algorithm:
    sac:
      learningRate: 1e-3
      updatesPerStep: 0.5
      targetRate: 0.01
      learningStarts: 10000
  model:
    hiddenSizes: [256, 256]
  evaluation: {episodes: 8, intervalEnvSteps: 50000}
  stop:
    meanReturn: 9535
    envSteps: 1000000
