"""Documents: reading them, their duplicates and near-copies, and the training set."""
