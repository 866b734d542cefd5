"""The sentiment estimators, and how each preset trains them."""
