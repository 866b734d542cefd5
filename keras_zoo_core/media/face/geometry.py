"""Measures of one face mesh that do not depend on its position, size or roll in the picture."""

import numpy as np

from keras_zoo_core.media.face.tracking import LEFT_EYE_OUTER, RIGHT_EYE_OUTER, eye_direction

# Points of MediaPipe's mesh. Left and right are the speaker's.
LANDMARKS = {
    "right_brow_outer": 70,
    "right_brow_middle": 105,
    "right_brow_inner": 107,
    "left_brow_inner": 336,
    "left_brow_middle": 334,
    "left_brow_outer": 300,
    "right_eye_top": 159,
    "right_eye_inner": 133,
    "right_eye_bottom": 145,
    "left_eye_top": 386,
    "left_eye_inner": 362,
    "left_eye_bottom": 374,
    "nose_bridge": 168,
    "nose_tip": 1,
    "nose_base": 2,
    "right_nostril": 98,
    "left_nostril": 327,
    "right_mouth_corner": 61,
    "left_mouth_corner": 291,
    "upper_lip_top": 0,
    "upper_lip_bottom": 13,
    "lower_lip_top": 14,
    "lower_lip_bottom": 17,
    "right_cheek": 205,
    "left_cheek": 425,
    "right_jaw": 172,
    "left_jaw": 397,
    "chin": 152,
}
COORDINATES = tuple(f"{name}_{axis}" for name in LANDMARKS for axis in "xy")

# Each is the mean distance, in three dimensions, between its pairs of landmarks.
_DISTANCES = {
    "eye_opening": [("right_eye_top", "right_eye_bottom"), ("left_eye_top", "left_eye_bottom")],
    "inner_brow_raise": [
        ("right_brow_inner", "right_eye_inner"),
        ("left_brow_inner", "left_eye_inner"),
    ],
    "brow_raise": [
        ("right_brow_middle", "right_eye_inner"),
        ("left_brow_middle", "left_eye_inner"),
    ],
    "brow_gap": [("right_brow_inner", "left_brow_inner")],
    "cheek_drop": [("right_cheek", "right_eye_inner"), ("left_cheek", "left_eye_inner")],
    "nostril_width": [("right_nostril", "left_nostril")],
    "upper_lip_drop": [("nose_base", "upper_lip_top")],
    "mouth_width": [("right_mouth_corner", "left_mouth_corner")],
    "mouth_opening": [("upper_lip_bottom", "lower_lip_top")],
    "lip_thickness": [("upper_lip_top", "upper_lip_bottom"), ("lower_lip_top", "lower_lip_bottom")],
    "jaw_drop": [("nose_base", "chin")],
}
EXPRESSIONS = (*_DISTANCES, "mouth_corner_lift", "head_yaw", "head_pitch")

_FOREHEAD = 10


def normalise(points: np.ndarray) -> np.ndarray:
    """Put the outer eye corners level around the origin, one unit apart, with y downwards."""
    right, left = points[RIGHT_EYE_OUTER], points[LEFT_EYE_OUTER]
    # The distance includes depth, so turning the head does not enlarge the face.
    x, y, depth = ((points - (right + left) / 2) / np.linalg.norm(left - right)).T
    level = (x + 1j * y) / eye_direction(points)
    return np.column_stack([level.real, level.imag, depth])


def measure_face(points: np.ndarray) -> np.ndarray:
    """Return `COORDINATES` and then `EXPRESSIONS` for a (468, 3) mesh."""
    face = normalise(points)
    at = {name: face[index] for name, index in LANDMARKS.items()}
    distances = [
        sum(np.linalg.norm(at[one] - at[other]) for one, other in pairs) / len(pairs)
        for pairs in _DISTANCES.values()
    ]
    across = face[LEFT_EYE_OUTER] - face[RIGHT_EYE_OUTER]
    up = face[_FOREHEAD] - at["nose_base"]
    up /= np.linalg.norm(up)
    corners = (at["right_mouth_corner"] + at["left_mouth_corner"]) / 2
    corner_lift = (corners - at["upper_lip_bottom"]) @ up
    yaw, pitch = np.degrees(np.arcsin(np.clip([across[2], up[2]], -1, 1)))
    coordinates = face[list(LANDMARKS.values()), :2].ravel()
    return np.concatenate([coordinates, distances, [corner_lift, yaw, pitch]])


def head_placement(points: np.ndarray) -> np.ndarray:
    """Return what `normalise` removes: x, y and eye distance in pixels, and roll in radians."""
    right, left = points[RIGHT_EYE_OUTER], points[LEFT_EYE_OUTER]
    x, y, _ = (right + left) / 2
    return np.array([x, y, np.linalg.norm(left - right), np.angle(eye_direction(points))])
