# PPO at the sizes of its paper, on one environment.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: everyday-ppo-one-env
spec:
  environment:
    id: InvertedDoublePendulum-v5
  algorithm:
    ppo: {unrollLength: 2048, batchSize: 64, epochs: 10}
  model: {hiddenSizes: [64, 64]}
  actors: {replicas: 1, envsPerActor: 1}
  stop: {seconds: 600}
