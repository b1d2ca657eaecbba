apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: noisy-pendulum
spec:
  environment:
    id: Pendulum-v1
    wrappers:
      - name: benchmarks.simulators.known:NoisySensors
        kwargs: {deviations: [0.5, 0.5, 2]}
  algorithm:
    ppo: {}
  model: {criticOnly: [true_state]}
  stop: {envSteps: 200000}
