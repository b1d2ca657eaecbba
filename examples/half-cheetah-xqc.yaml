# XQC at the size that was published. It needs the extra `mujoco`, and hours without a GPU.
# `xqc: {}` is sized for a laptop.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: half-cheetah-xqc
spec:
  environment:
    id: HalfCheetah-v5
  algorithm:
    xqc:
      criticSizes: [512, 512, 512, 512]
      updatesPerStep: 2
      learningRate: 3e-4
      targetRate: 0.005
      learningStarts: 5000
      discount: 0.995
  model:
    hiddenSizes: [256, 256, 256, 256]
  evaluation: {episodes: 8, intervalEnvSteps: 50000}
  stop:
    meanReturn: 8597
    envSteps: 1000000
