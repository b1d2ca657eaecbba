# The sizes that Isaac Lab gives rsl_rl for its own CartPole, with ReLUs and a fixed learning rate.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: tensors
spec:
  environment:
    factory: benchmarks.simulators.torch_cartpole:TorchCartPole
  algorithm:
    ppo:
      unrollLength: 16
      batchSize: 16384
      epochs: 5
      learningRate: 0.001
      learningRateSchedule: constant
      entropyWeight: 0.005
      valueWeight: 1
      valueClip: 0.2
      maxGradientNorm: 1
  model: {hiddenSizes: [32, 32], activation: relu, initialDeviation: 1}
  actors: {replicas: 1, envsPerActor: 4096}
  stop: {seconds: 3600}
