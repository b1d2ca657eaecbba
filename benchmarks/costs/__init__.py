"""What single parts of the learner cost in time and memory."""
