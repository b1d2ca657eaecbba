# Plain DQN, with one update for every four steps.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: everyday-dqn
spec:
  environment:
    id: Acrobot-v1
  algorithm:
    dqn:
      batchSize: 128
      learningStarts: 1000
      replayRatio: 32
      double: false
      duelling: false
      returnSteps: 1
  model: {hiddenSizes: [128, 128]}
  actors: {replicas: 1, envsPerActor: 4}
  stop: {seconds: 600}
