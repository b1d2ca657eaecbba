# R2D2 at the scale of Kapturowski et al. 2019, for a cluster. Needs the extra 'atari'.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: breakout-r2d2
spec:
  environment:
    id: ALE/Breakout-v5
    # The paper varies the games by their first no-ops, and has no sticky actions.
    kwargs: {repeat_action_probability: 0}
  algorithm:
    r2d2:
      unrollLength: 40
      burnIn: 40
      sequenceLength: 80
      batchSize: 5120
      returnSteps: 5
      discount: 0.997
      learningRate: 1e-4
      optimizerEpsilon: 1e-3
      targetPeriod: 2500
      capacity: 4000000
      learningStarts: 50000
      replayRatio: 1.5
  model:
    torso: nature
    core: {type: lstm, size: 512}
  # Value rescaling takes the place of clipped rewards.
  connectors:
    agent: [{name: StackFrames}]
  actors:
    replicas: 32
    envsPerActor: 8
  learner:
    resources: {limits: {memory: 48Gi}}
  evaluation: {episodes: 8, intervalEnvSteps: 1000000}
  stop:
    envSteps: 250000000
