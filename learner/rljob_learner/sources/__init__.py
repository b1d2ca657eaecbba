"""Where the experience that a learner trains on comes from."""
