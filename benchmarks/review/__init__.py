"""The review loop, by simulation on the text suite."""
