"""The `keras-sal` command."""
