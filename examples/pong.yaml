# Pong from pixels, with sticky actions, sized for a laptop. Needs the extra 'atari'.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: pong
spec:
  environment:
    id: ALE/Pong-v5
  algorithm:
    appo:
      unrollLength: 32
      batchSize: 512
      epochs: 2
      learningRate: 7e-4
      valueWeight: 1
      criticRateFactor: 1
  model:
    torso: impalaSmall
    layerNorm: true
  actors:
    envsPerActor: 32
  stop:
    meanReturn: 18
    window: 32
    envSteps: 4000000
