"""Places as points on the unit sphere, so that 179° E lies beside 179° W."""

import numpy as np


def to_unit_sphere(degrees: np.ndarray, argument: str) -> np.ndarray:
    """(rows, 2) latitudes and longitudes as (rows, 3) points; NaN where either is NaN."""
    outside = np.flatnonzero((np.abs(degrees) > [90, 360]).any(axis=1))
    if len(outside):
        raise ValueError(
            f"`{argument}` must have latitudes within ±90 and longitudes within ±360 degrees. "
            f"Received: {degrees[outside[0]].tolist()} in row {outside[0]}. Check that the two "
            "are not swapped, and use NaN for an unknown place."
        )
    latitude, longitude = np.radians(degrees).T
    radius = np.cos(latitude)
    points = np.column_stack(
        [radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)]
    )
    points[np.isnan(degrees).any(axis=1)] = np.nan
    return points
