"""Find a face and follow its 468 landmarks from picture to picture."""

from typing import NamedTuple

import numpy as np

from keras_zoo_core.media.extras import import_extra
from keras_zoo_core.media.face.models import DETECTOR, MESH, face_model

RIGHT_EYE_OUTER, LEFT_EYE_OUTER = 33, 263

_SIDE = 192  # both networks take squares of this many pixels
_GRID = 48  # the detector has one anchor in each cell of this grid
_MARGIN = 1.5  # the mesh network expects a quarter of the face's size free on each side
_MIN_FACE_LOGIT = 0.4  # a probability of 0.6


class _Square(NamedTuple):
    """A turned square in a picture. Points are complex numbers x + iy, in pixels."""

    centre: complex
    side: complex  # the vector along its upper edge

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        return self.centre + (points / _SIDE - (0.5 + 0.5j)) * self.side


class _Network:
    def __init__(self, member: str) -> None:
        litert = import_extra("ai_edge_litert.interpreter")
        self._interpreter = litert.Interpreter(model_content=face_model(member), num_threads=1)
        self._interpreter.allocate_tensors()
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        self._interpreter.set_tensor(self._input, pixels[None])
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index).squeeze() for index in self._outputs]


class FaceTracker:
    """Follows the largest face of one clip at a time. Not for use by two threads."""

    def __init__(self) -> None:
        self._detector, self._mesh = _Network(DETECTOR), _Network(MESH)
        self.start_clip()

    def start_clip(self) -> None:
        """Forget the face that was being followed."""
        self._square: _Square | None = None
        self.saw_several = False

    def landmarks(self, picture: np.ndarray) -> np.ndarray | None:
        """Return (468, 3) points as x, y and depth in pixels, or None if there is no face."""
        points = self._fit_mesh(picture, self._square) if self._square else None
        if points is None:
            found = [self._fit_mesh(picture, square) for square in self._detect(picture)]
            faces = [face for face in found if face is not None]
            self.saw_several |= len(faces) > 1
            if faces:
                # Fit again from the landmarks, as later pictures do, or the face would jump.
                largest = max(map(_square_around, faces), key=lambda square: abs(square.side))
                points = self._fit_mesh(picture, largest)
        self._square = None if points is None else _square_around(points)
        return points

    def _fit_mesh(self, picture: np.ndarray, square: _Square) -> np.ndarray | None:
        mesh, face_logit = self._mesh(_crop(picture, square))
        if face_logit < _MIN_FACE_LOGIT:
            return None
        x, y, depth = mesh.reshape(-1, 3).astype(float).T
        points = square.to_picture(x + 1j * y)
        return np.column_stack([points.real, points.imag, depth * abs(square.side) / _SIDE])

    def _detect(self, picture: np.ndarray) -> list[_Square]:
        height, width = picture.shape[:2]
        whole = _Square(complex(width, height) / 2, complex(max(width, height)))
        boxes, logits = self._detector(_crop(picture, whole) * 2 - 1)
        confident = np.flatnonzero(logits > _MIN_FACE_LOGIT)
        squares: list[_Square] = []
        for anchor in confident[np.argsort(-logits[confident])]:
            row, column = divmod(anchor, _GRID)
            offset, size, right_eye, left_eye = boxes[anchor, :8].view(np.complex64)
            centre = whole.to_picture(complex(column + 0.5, row + 0.5) * _SIDE / _GRID + offset)
            length = _MARGIN * max(size.real, size.imag) * abs(whole.side) / _SIDE
            if all(abs(centre - other.centre) > abs(other.side) / 3 for other in squares):
                side = length * np.exp(1j * np.angle(left_eye - right_eye))
                squares.append(_Square(complex(centre), complex(side)))
        return squares


def eye_direction(points: np.ndarray) -> complex:
    """Return the unit vector from the face's right eye to its left, in the picture's plane."""
    x, y, _ = points[LEFT_EYE_OUTER] - points[RIGHT_EYE_OUTER]
    return complex(np.exp(1j * np.arctan2(y, x)))


def _square_around(points: np.ndarray) -> _Square:
    direction = eye_direction(points)
    level = (points[:, 0] + 1j * points[:, 1]) / direction
    low = complex(level.real.min(), level.imag.min())
    size = complex(level.real.max(), level.imag.max()) - low
    return _Square((low + size / 2) * direction, _MARGIN * max(size.real, size.imag) * direction)


def _crop(picture: np.ndarray, square: _Square) -> np.ndarray:
    """Return the square's content as a network's input, with values from 0 to 1."""
    pillow = import_extra("PIL.Image")
    # Averaging first keeps fine detail of a large face from aliasing.
    factor = max(round(abs(square.side) / _SIDE), 1)
    image = pillow.fromarray(picture).reduce(factor)
    step = square.side / _SIDE / factor
    corner = (square.centre - (0.5 + 0.5j) * square.side) / factor
    matrix = (step.real, -step.imag, corner.real, step.imag, step.real, corner.imag)
    crop = image.transform(
        (_SIDE, _SIDE), pillow.Transform.AFFINE, matrix, pillow.Resampling.BILINEAR
    )
    return np.asarray(crop, np.float32) / 255
