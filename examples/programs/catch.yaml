# A JavaScript program that sends pictures as bytes. Run it from this folder, with Node.js installed.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: catch
spec:
  environment:
    command: [node, catch.js]
    kwargs: {size: 5}
  algorithm:
    ppo: {}
  actors:
    envsPerActor: 4
  stop:
    meanReturn: 0.95
    envSteps: 100000
