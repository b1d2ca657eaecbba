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
      unrollLength: 64
      batchSize: 512
      epochs: 3
      maxGradientNorm: 0.5
      criticRateFactor: 1
  # A high rate learns the game quickly, and a low one makes the play precise.
  schedules:
    - target: algorithm.learningRate
      points: [[0, 1e-3], [1070000, 7.3e-4], [1080000, 2.2e-4], [4000000, 0]]
    - {target: algorithm.discount, shape: step, points: [[0, 0.99], [1080000, 0.995]]}
    - {target: algorithm.entropyWeight, points: [[0, 0.01], [2500000, 0]]}
  model:
    torso: impalaSmall
    layerNorm: true
  actors:
    envsPerActor: 32
  stop:
    meanReturn: 18
    window: 32
    envSteps: 4000000
