"""Places as points on the unit sphere, so that 179° E lies beside 179° W."""

import numpy as np

from keras_zoo_core.tables import DEGREE_LIMITS


def to_unit_sphere(degrees: np.ndarray, argument: str) -> np.ndarray:
    """(rows, 2) latitudes and longitudes as (rows, 3) points; NaN where either is NaN."""
    limits = DEGREE_LIMITS["latitude"], DEGREE_LIMITS["longitude"]
    outside = np.flatnonzero((np.abs(degrees) > limits).any(axis=1))
    if len(outside):
        raise ValueError(
            f"`{argument}` must have latitudes within ±{limits[0]} and longitudes within "
            f"±{limits[1]} degrees. "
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
