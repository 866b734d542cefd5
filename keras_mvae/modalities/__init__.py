"""Turns documents into the numbers of each modality."""
