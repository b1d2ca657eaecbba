# Self-play, judged against a random player and a search that it never trains with.
# Needs the extra 'pettingzoo'. Run it from this folder, which holds the search's module.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: connect-four
spec:
  environment:
    factory: pettingzoo.classic.connect_four.connect_four:raw_env
  selfPlay:
    snapshotEnvSteps: 50000
    opponents:
      - {name: random}
      - {name: search, function: "board_players:depth_two", share: 0}
  algorithm:
    ppo: {unrollLength: 32, batchSize: 1024, epochs: 3, learningRate: 1e-3, entropyWeight: 0.05}
  model:
    hiddenSizes: [256, 256]
    activation: relu
  actors:
    envsPerActor: 128
  stop:
    envSteps: 4000000
