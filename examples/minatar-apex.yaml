# Breakout on MinAtar's grid of 10x10. Needs the extra `minatar`.
# The target is about the return that MinAtar publishes for DQN after 5M steps.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: minatar-apex
spec:
  environment:
    factory: minatar.gym:BaseEnv
    kwargs: {game: breakout}
  algorithm:
    apex: {learningRate: 5e-4, targetPeriod: 200}
  model:
    torso: minatar
  evaluation: {episodes: 100, intervalEnvSteps: 50000, maxEpisodeSteps: 10000}
  stop:
    meanReturn: 10
    envSteps: 300000
