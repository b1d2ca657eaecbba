apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: test
spec:
  environment:
    factory: tests.envs.normalizers.support:one
    kwargs:
      names:
      - observations
      - rewards
    wrappers: []
    infoMetrics: []
    vectorization: auto
  algorithm:
    appo:
      unrollLength: 8
      batchSize: 64
      discount: 0.3
      learningRate: 0.01
      criticRateFactor: 8.0
      learningRateSchedule: linear
      optimizer: adam
      entropyWeight: 0.01
      valueWeight: 0.5
      maxGradientNorm: 1.0
      traceDecay: 0.95
      normalizeAdvantages: true
      rhoClip: 1.0
      traceClip: 1.0
      clipRatio: 0.2
      epochs: 10
  model:
    torso: mlp
    hiddenSizes:
    - 8
    activation: tanh
    kwargs: {}
    core:
      type: none
      size: 256
  connectors:
    agent:
    - name: NormalizeObservations
      parameters:
        clip: 10.0
        epsilon: 1.0e-60
    - name: EncodeObservations
      parameters:
        words: 64
        buckets: 1000
    action:
    - name: DecodeActions
      parameters: {}
  actors:
    device: auto
    replicas: 1
    envsPerActor: 4
    inference: local
    stepTimeoutSeconds: 300.0
  learner:
    device: auto
    replicas: 1
    precision: auto
  stop:
    envSteps: 700
    window: 100
  checkpoint:
    intervalSeconds: 60.0
    keep: 3
  storage:
    retain: true
  seed: 0
  suspend: false
  backoffLimit: 3
