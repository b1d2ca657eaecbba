# Delayed effects, and rewards in the hundreds. The target is the return of its rule of thumb.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: inventory
  labels: {rljob.dev/actions: discrete}
spec:
  environment:
    factory: operations:Inventory
  algorithm:
    ppo: {}
  stop:
    meanReturn: 13500
    envSteps: 500000
