apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: fetch-push
spec:
  environment:
    id: gymnasium_robotics:FetchPush-v4
    infoMetrics: [is_success]
  algorithm:
    xqc: {hindsight: {}, discount: 0.95, updatesPerStep: 0.25, noiseCorrelation: 0.7}
  evaluation: {episodes: 40, intervalEnvSteps: 50000}
  stop: {envSteps: 500000}
