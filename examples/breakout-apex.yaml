# Ape-X at the scale of Horgan et al. 2018, for a cluster. Needs the extra 'atari'.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: breakout-apex
spec:
  environment:
    id: ALE/Breakout-v5
    # The paper varies the games by their first no-ops, and has no sticky actions.
    kwargs: {repeat_action_probability: 0}
  algorithm:
    apex:
      unrollLength: 50
      batchSize: 512
      returnSteps: 3
      discount: 0.99
      optimizer: centeredRmsprop
      # The square root of the paper's 1.5e-7, which TensorFlow adds under the root.
      optimizerEpsilon: 3.9e-4
      learningRate: 6.25e-5
      maxGradientNorm: 40
      targetPeriod: 2500
      capacity: 2000000
      learningStarts: 50000
      replayRatio: 0.8
      priorityExponent: 0.6
      importanceExponent: 0.4
      finalImportanceExponent: 0.4
  model:
    torso: nature
  actors:
    replicas: 45
    envsPerActor: 8
  learner:
    resources: {limits: {memory: 24Gi}}
  evaluation: {episodes: 8, intervalEnvSteps: 1000000}
  stop:
    envSteps: 250000000
