# Pong's frames and weights, with no simulator and no update. Run it from the repository's root.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: feed
spec:
  environment:
    id: benchmarks.simulators.costless:RecordedPong-v0
  connectors:
    agent: [{name: StackFrames}]
  algorithm:
    custom: {name: "benchmarks.simulators.costless:NoUpdate", unrollLength: 32, batchSize: 2048}
  model: {torso: nature}
  actors: {replicas: 4, envsPerActor: 16}
  stop: {seconds: 3600}
