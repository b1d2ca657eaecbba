# Needs the extra `dm` and DeepMind Lab's engine, which is built from source. Run it from this
# folder. Its settings are not tuned. With the engine, it has been run only on another level:
#   --set environment.kwargs.level=seekavoid_arena_01
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: deepmind-lab
spec:
  environment:
    factory: deepmind_lab_level:Level
    kwargs:
      level: contributed/dmlab30/language_select_described_object
      frame_skip: 4
  algorithm:
    impala:
      unrollLength: 100
      batchSize: 3200
      learningRate: 4.8e-4
  model:
    torso: impalaLarge
    core: {type: lstm, size: 256}
  connectors:
    agent:
      - {name: ClipRewards, parameters: {mode: softAsymmetric}}
  actors:
    replicas: 4
    envsPerActor: 8
  stop:
    envSteps: 100000000
