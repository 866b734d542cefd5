"""The review loop, by simulation."""
