"""A torso for Connect Four, whose filters are as large as a winning line."""

from gymnasium.spaces import Dict
from torch import Tensor, nn


class BoardTorso(nn.Module):
    def __init__(self, space: Dict) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(2, 64, 4, padding=2), nn.ReLU(), nn.Conv2d(64, 16, 1), nn.ReLU(), nn.Flatten()
        )
        for layer in (self.layers[0], self.layers[2]):
            nn.init.kaiming_normal_(layer.get_parameter("weight"), nonlinearity="relu")

    def forward(self, observation: dict[str, Tensor]) -> Tensor:
        features: Tensor = self.layers(observation["observation"].permute(0, 3, 1, 2))
        return features
