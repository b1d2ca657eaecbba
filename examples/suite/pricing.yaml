# Held out: the defaults are not chosen on it. The target is the return of its rule of thumb.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: pricing
  labels: {rljob.dev/actions: continuous}
spec:
  environment:
    factory: operations:Pricing
  algorithm:
    ppo: {}
  stop:
    meanReturn: 9160
    envSteps: 500000
