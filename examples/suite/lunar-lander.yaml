# Hovering is a local optimum. Needs the extra `box2d`.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: lunar-lander
  labels: {rljob.dev/actions: discrete}
spec:
  environment:
    id: LunarLander-v3
  algorithm:
    ppo: {}
  stop:
    meanReturn: 200
    envSteps: 1000000
