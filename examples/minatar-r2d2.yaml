# Breakout on MinAtar's grid of 10x10. Needs the extra `minatar`.
# The target is about the return that MinAtar publishes for DQN after 5M steps.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: minatar-r2d2
spec:
  environment:
    factory: minatar.gym:BaseEnv
    kwargs: {game: breakout}
  algorithm:
    r2d2: {learningRate: 5e-4, targetPeriod: 200, replayRatio: 8}
  model:
    torso: minatar
    core: {type: lstm, size: 64}
  evaluation: {episodes: 100, intervalEnvSteps: 50000, maxEpisodeSteps: 10000}
  stop:
    meanReturn: 10
    envSteps: 1000000
