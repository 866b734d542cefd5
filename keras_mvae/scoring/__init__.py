"""From modalities to a score, a threshold and their reasons."""
