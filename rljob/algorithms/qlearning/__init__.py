"""What DQN, Ape-X and R2D2 share."""
