# Continuous actions from a few thousand steps.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: pendulum-xqc
  labels: {rljob.dev/quick: "true"}
spec:
  environment:
    id: Pendulum-v1
  algorithm:
    xqc: {learningStarts: 1000}
  evaluation: {episodes: 20, intervalEnvSteps: 500}
  stop:
    meanReturn: -200
    envSteps: 15000
