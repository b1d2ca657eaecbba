# A key, a door and then the goal, which alone is rewarded.
# Needs the extra 'minigrid'. Run it from this folder, which holds the wrapper's module.
apiVersion: rljob.dev/v1alpha1
kind: RLJob
metadata:
  name: door-key
spec:
  environment:
    id: MiniGrid-DoorKey-8x8-v0
    wrappers: [{name: "minigrid_symbols:view_only"}]
  algorithm:
    ppo: {explorationBonus: 0.003, entropyWeight: 0.01, epochs: 4}
  stop:
    meanReturn: 0.9
    envSteps: 2000000
