# Needs the extra `box2d`. The target is RL Baselines3 Zoo's return after 5M steps.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: bipedal-walker-ppo
spec:
  environment:
    id: BipedalWalker-v3
  algorithm:
    ppo: {}
  stop:
    meanReturn: 213
    envSteps: 1000000
