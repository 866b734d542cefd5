"""The sentiment estimators' speed."""
