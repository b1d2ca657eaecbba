# A game of chance and hidden cards, whose best play is mixed. Needs the extra 'openspiel'.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: kuhn-poker
spec:
  environment:
    factory: shimmy:OpenSpielCompatibilityV0
    kwargs: {game_name: kuhn_poker}
  selfPlay: {}
  algorithm:
    ppo: {unrollLength: 16, batchSize: 512, epochs: 4, entropyWeight: 0.3}
  actors:
    envsPerActor: 64
  stop:
    envSteps: 200000
