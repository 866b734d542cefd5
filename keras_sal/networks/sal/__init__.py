"""`SALModel`, its layer, its phases, and cutting a trained model for it."""
