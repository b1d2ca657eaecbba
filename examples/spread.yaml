# Three agents cover three landmarks, with a critic that sees what all of them see.
# Needs the extra 'pettingzoo'.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: spread
spec:
  environment:
    factory: mpe2.simple_spread_v4:parallel_env
  algorithm:
    ppo: {}
  model:
    centralCritic: true
  stop:
    envSteps: 1000000
