# Self-play, judged against a random player and a search that it never trains with.
# Needs the extra 'pettingzoo'. Run it from this folder, which holds its modules.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: connect-four
spec:
  environment:
    factory: pettingzoo.classic.connect_four.connect_four:raw_env
  selfPlay:
    snapshotEnvSteps: 50000
    currentShare: 0.7
    opponents:
      - {name: random}
      - {name: search, function: "board_players:depth_two", share: 0}
  algorithm:
    ppo:
      unrollLength: 32
      batchSize: 512
      epochs: 2
      learningRate: 2e-3
      discount: 0.95
      traceDecay: 0.7
      # With less, it plays only a few openings, and is lost in any other position.
      entropyWeight: 0.2
  model:
    torso: board_torso:BoardTorso
    hiddenSizes: [256]
    activation: relu
  connectors:
    agent: []
  actors:
    envsPerActor: 128
  stop:
    envSteps: 2500000
