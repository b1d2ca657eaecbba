apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: dispatch
spec:
  environment:
    factory: benchmarks.simulators.dispatch:Dispatch
  algorithm:
    ppo: {}
  model: {pointer: jobs}
  stop: {envSteps: 300000}
