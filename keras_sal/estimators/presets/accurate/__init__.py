"""The default preset, plus a large transformer that is fine-tuned."""
