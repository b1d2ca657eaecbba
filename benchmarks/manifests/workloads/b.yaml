# The defaults, on one Python object per environment, until 100 training episodes average 475.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: workload-b
spec:
  environment:
    id: CartPole-v1
    vectorization: plain
  algorithm:
    impala: {}
  actors: {replicas: 2}
  stop: {meanReturn: 475, window: 100, envSteps: 1000000, seconds: 150}
