"""Whisper: what is said, and how it sounds to a pretrained network."""
