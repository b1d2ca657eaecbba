apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: bit-flipping
spec:
  environment:
    factory: benchmarks.simulators.known:BitFlipping
    infoMetrics: [is_success]
  algorithm:
    dqn: {hindsight: {}, replayRatio: 64}
  stop: {envSteps: 20000}
