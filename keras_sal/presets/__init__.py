"""How each preset of the sentiment estimators turns modalities into a trained network."""
