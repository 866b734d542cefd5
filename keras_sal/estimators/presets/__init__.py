"""The recipes that the estimators' `preset` chooses between."""
