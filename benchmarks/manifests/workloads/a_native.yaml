# Gymnasium's NumPy vector form, an MLP of 64x64, and each step trained on once.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: workload-a-native
spec:
  environment:
    id: CartPole-v1
  algorithm:
    impala: {unrollLength: 32, batchSize: 2048}
  model: {hiddenSizes: [64, 64]}
  actors: {replicas: 1, envsPerActor: 1024}
  stop: {seconds: 3600}
