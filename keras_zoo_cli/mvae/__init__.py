"""The `keras-mvae` command."""
