# Needs the extra `mujoco`. The task ends when the pole falls, and so must imagined episodes.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: inverted-pendulum-ddppo
spec:
  environment:
    id: InvertedPendulum-v5
  algorithm:
    ddppo:
      # Every step pays alike, so the policy learns only as fast as values spread back from a fall.
      horizon: 5
      targetRate: 0.03
      updatesPerStep: 2
      learningStarts: 300
      worldModel: {termination: invertedPendulum}
  evaluation: {episodes: 4, intervalEnvSteps: 250}
  stop:
    meanReturn: 950
    envSteps: 15000
