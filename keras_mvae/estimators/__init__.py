"""Estimators on plain arrays, which follow scikit-learn."""
