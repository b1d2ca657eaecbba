# Self-play, judged against a random player and a perfect one that it never trains with.
# Needs the extra 'pettingzoo'. Run it from this folder, which holds the perfect player's module.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: tic-tac-toe
spec:
  environment:
    factory: pettingzoo.classic.tictactoe.tictactoe:raw_env
  selfPlay:
    opponents:
      - {name: random, share: 0.3}
      - {name: perfect, function: "board_players:perfect", share: 0}
  algorithm:
    ppo:
      unrollLength: 16
      batchSize: 512
      epochs: 4
      discount: 1
      learningRate: 2e-3
      entropyWeight: 0.3
  model:
    hiddenSizes: [128, 128]
    activation: relu
  actors:
    envsPerActor: 128
  stop:
    envSteps: 1000000
