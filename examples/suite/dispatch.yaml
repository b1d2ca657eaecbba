# A Dict with an action mask. The target is the return of its rule of thumb.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: dispatch
  labels: {rljob.dev/actions: discrete}
spec:
  environment:
    factory: operations:Dispatch
  algorithm:
    ppo: {}
  stop:
    meanReturn: 14800
    envSteps: 500000
