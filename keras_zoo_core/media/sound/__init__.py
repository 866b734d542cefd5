"""Measures of a voice: energy, spectrum, pitch and quality."""
