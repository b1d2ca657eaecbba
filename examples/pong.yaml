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
      learningRate: 1e-3
      # A shot decides its point within some 30 steps, so later rewards are mostly noise.
      discount: 0.97
      maxGradientNorm: 0.5
      criticRateFactor: 1
  # A high entropy learns the rare rallies, and a low one makes the play precise.
  schedules:
    - {target: algorithm.entropyWeight, points: [[0, 0.03], [3000000, 0.005]]}
  # The paddle follows an action late.
  connectors:
    agent: [{name: ClipRewards}, {name: AddPreviousAction}, {name: StackFrames}]
  model:
    torso: impalaSmall
    layerNorm: true
  actors:
    envsPerActor: 32
  stop:
    meanReturn: 18
    window: 32
    envSteps: 4000000
