# SAC at HalfCheetah's usual sizes, with one update for each step.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: workload-sac
spec:
  environment:
    id: HalfCheetah-v5
  algorithm:
    sac: {batchSize: 256, learningRate: 3e-4, learningStarts: 1000}
  model: {hiddenSizes: [256, 256]}
  stop: {seconds: 3600}
