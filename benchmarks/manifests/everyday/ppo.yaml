# PPO on a few cheap environments.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: everyday-ppo
spec:
  environment:
    id: Pendulum-v1
  algorithm:
    ppo: {unrollLength: 128, batchSize: 256, epochs: 10}
  model: {hiddenSizes: [64, 64]}
  actors: {replicas: 1, envsPerActor: 16}
  stop: {seconds: 600}
