# Only the flag is rewarded, and noise that is new at every step never gets the car there.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: mountain-car-sac
spec:
  environment:
    id: MountainCarContinuous-v0
  algorithm:
    sac: {noiseCorrelation: 0.95, learningStarts: 3000}
  evaluation: {episodes: 5, intervalEnvSteps: 2000}
  stop:
    meanReturn: 90
    envSteps: 20000
