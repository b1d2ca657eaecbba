# One agent knows the goal and can only speak. The other can move, and sees all but the goal.
# Their critics see what both see. Needs the extra 'pettingzoo'.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: speaker-listener
spec:
  environment:
    factory: mpe2.simple_speaker_listener_v4:parallel_env
  algorithm:
    ppo: {discount: 0.95, entropyWeight: 0.01, learningRate: 1e-3, epochs: 5}
  model:
    centralCritic: true
  policies:
    - {name: speaker, agents: [speaker_0]}
    - {name: listener, agents: [listener_0]}
  stop:
    envSteps: 600000
