# One Python object per environment, an MLP of 64x64, and each step trained on once.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: workload-a-plain
spec:
  environment:
    id: CartPole-v1
    vectorization: plain
  algorithm:
    impala: {unrollLength: 32, batchSize: 2048}
  model: {hiddenSizes: [64, 64]}
  actors: {replicas: 2, envsPerActor: 512}
  stop: {seconds: 3600}
