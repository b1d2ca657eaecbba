# CartPole as a C program. In this folder, first run: cc -O2 -o cartpole cartpole.c -lm
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: cartpole-in-c
spec:
  environment:
    command: [./cartpole]
  algorithm:
    impala: {}
  stop:
    meanReturn: 475
    envSteps: 2000000
