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
  # A high rate and entropy learn the rare rallies, and low ones make the play precise.
  schedules:
    - target: algorithm.learningRate
      points: [[0, 1e-3], [1500000, 3e-4], [2000000, 2.4e-4], [2100000, 7e-4], [4000000, 0]]
    - target: algorithm.entropyWeight
      points: [[0, 0.03], [1000000, 0.03], [2000000, 0.01333], [2100000, 0.025], [4000000, 0.005]]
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
