"""Keras layers that both model packages use."""
