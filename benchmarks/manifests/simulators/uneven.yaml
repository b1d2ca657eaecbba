# Steps of 5 ms, and one time in a hundred of 2 s.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: uneven
spec:
  environment:
    id: CartPole-v1
    wrappers:
      - name: benchmarks.simulators.sleeper:Uneven
        kwargs: {seconds: 0.005, long_seconds: 2, share: 0.01}
  algorithm:
    appo: {}
  actors: {replicas: 1, envsPerActor: 64}
  stop: {seconds: 3600}
