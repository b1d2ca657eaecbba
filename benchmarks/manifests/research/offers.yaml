apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: offers
spec:
  environment:
    factory: benchmarks.simulators.known:Offers
  algorithm:
    ppo: {}
  constraints: [{metric: sum(cost), max: 2.5}]
  stop: {envSteps: 300000}
