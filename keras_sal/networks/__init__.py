"""The Keras layers and models: `SALModel`, its phases, and networks for it to cut."""
