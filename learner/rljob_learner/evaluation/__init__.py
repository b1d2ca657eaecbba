"""How well the policies play, in training and in evaluations."""
