# SAC with small networks, and one update for each step.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: everyday-sac-small
spec:
  environment:
    id: Pendulum-v1
  algorithm:
    sac: {batchSize: 128, learningStarts: 1000}
  model: {hiddenSizes: [64, 64]}
  actors: {replicas: 1, envsPerActor: 1}
  stop: {seconds: 600}
