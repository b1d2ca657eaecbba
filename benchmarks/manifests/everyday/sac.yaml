# SAC at the sizes of its paper, and one update for each step.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: everyday-sac
spec:
  environment:
    id: HalfCheetah-v5
  algorithm:
    sac: {batchSize: 256, learningStarts: 1000}
  model: {hiddenSizes: [256, 256]}
  actors: {replicas: 1, envsPerActor: 1}
  stop: {seconds: 600}
