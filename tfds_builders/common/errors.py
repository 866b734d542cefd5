"""The error that a user can fix by supplying other files."""


class SourceError(ValueError):
    """A dataset's source file is missing, altered, too large or not in the documented layout."""
