apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: few-samples
spec:
  environment:
    id: HalfCheetah-v5
  algorithm:
    xqc: {}
  stop: {envSteps: 100000}
