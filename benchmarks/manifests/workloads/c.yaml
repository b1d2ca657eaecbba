# Pong from 84x84 grey frames, the Nature network, and each step trained on once.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: workload-c
spec:
  environment:
    id: ALE/Pong-v5
  algorithm:
    impala: {unrollLength: 32, batchSize: 512}
  model: {torso: nature}
  actors: {replicas: 2}
  stop: {seconds: 3600}
