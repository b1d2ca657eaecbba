# LunarLander with APPO, with longer traces and more updates than its defaults.
# Needs the extra `box2d`.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: lunar-lander-appo
spec:
  environment:
    id: LunarLander-v3
  algorithm:
    appo:
      unrollLength: 128
      batchSize: 256
      epochs: 8
      learningRate: 1e-3
      criticRateFactor: 3
      traceDecay: 0.98
      entropyWeight: 0
  actors:
    envsPerActor: 16
  evaluation: {episodes: 100, intervalEnvSteps: 200000}
  stop:
    meanReturn: 242
    envSteps: 1000000
