"""From held-out scores to probabilities, a threshold, a share and a verdict."""
