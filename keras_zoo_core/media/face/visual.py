"""The visual features: normalised facial landmarks, expression measures and their motion."""

import threading
from collections.abc import Iterable

import numpy as np

from keras_zoo_core.media.decoding import PICTURE_RATE
from keras_zoo_core.media.extras import import_extra
from keras_zoo_core.media.face.geometry import (
    COORDINATES,
    EXPRESSIONS,
    head_placement,
    measure_face,
)
from keras_zoo_core.media.face.tracking import FaceTracker
from keras_zoo_core.media.summaries import summarise, summary_names

_HEAD_MOTION = ("head_speed", "head_roll_speed")
_BRIEF = ("mean", "std")


class VisualFeatures:
    """Measure the speaker's face 30 times a second.

    The unit is the distance between the outer eye corners. 28 landmarks are measured with those
    corners level and centred, and expressions such as `mouth_opening` as distances in three
    dimensions. `head_yaw` and `head_pitch` are degrees to the picture's right and upwards.
    Statistics leave out pictures without a face, and sequences interpolate across them.

    Parameters
    ----------
    sequences : bool
        Return the frames, shape (columns, frames), instead of their statistics, shape (columns,).
    """

    def __init__(self, sequences: bool = False) -> None:
        import_extra("ai_edge_litert.interpreter")
        self.sequences = sequences
        self.columns = (
            [*COORDINATES, *EXPRESSIONS, *_HEAD_MOTION, "face_found"]
            if sequences
            else [
                *summary_names(COORDINATES, _BRIEF),
                *summary_names(EXPRESSIONS),
                *summary_names(_HEAD_MOTION, _BRIEF),
                "face_share",
            ]
        )
        self._this_thread = threading.local()

    def __call__(
        self, pictures: Iterable[tuple[float, np.ndarray]], notes: list[str]
    ) -> np.ndarray | None:
        """Return the features, or None if no picture shows a face."""
        times: list[float] = []
        found, measures, placements = [], [], []
        for time, picture in pictures:
            if not times:
                tracker = self._fresh_tracker()
            points = tracker.landmarks(picture)
            times.append(time)
            found.append(points is not None)
            if points is not None:
                measures.append(measure_face(points))
                placements.append(head_placement(points))
        if not measures:
            notes.append("no face found" if times else "no picture between start and end")
            return None
        if tracker.saw_several:
            notes.append("several faces, of which the largest was followed")
        if np.mean(found) < 0.5:
            notes.append(f"a face was found in only {sum(found)} of {len(found)} pictures")
        head_motion = _head_motion(np.array(times), np.array(found), np.array(placements))
        return self._arrange(np.array(times), np.array(found), np.hstack([measures, head_motion]))

    def _fresh_tracker(self) -> FaceTracker:
        if not hasattr(self._this_thread, "tracker"):
            self._this_thread.tracker = FaceTracker()
        self._this_thread.tracker.start_clip()
        return self._this_thread.tracker

    def _arrange(self, times: np.ndarray, found: np.ndarray, measures: np.ndarray) -> np.ndarray:
        """Put the measures of the pictures with a face on one time grid, whatever the video's."""
        grid = times[0] + np.arange(round(np.ptp(times) * PICTURE_RATE) + 1) / PICTURE_RATE
        values = np.column_stack([np.interp(grid, times[found], column) for column in measures.T])
        seen = np.interp(grid, times, found) >= 0.5
        if self.sequences:
            return np.column_stack([values, seen]).T
        chosen = seen if seen.any() else ~seen  # a single sighting can fall between grid times
        coordinates, expressions, motion = np.hsplit(values, [len(COORDINATES), -len(_HEAD_MOTION)])
        return np.concatenate(
            [
                summarise(coordinates, chosen, PICTURE_RATE, _BRIEF),
                summarise(expressions, chosen, PICTURE_RATE),
                summarise(motion, chosen, PICTURE_RATE, _BRIEF),
                [found.mean()],
            ]
        )


def _head_motion(times: np.ndarray, found: np.ndarray, placements: np.ndarray) -> np.ndarray:
    """Return speed in eye distances a second and roll in degrees a second; 0 after a gap."""
    x, y, size, roll = placements.T
    steps = np.column_stack(
        [np.hypot(np.diff(x), np.diff(y)) / size[1:], np.degrees(np.abs(np.diff(np.unwrap(roll))))]
    )
    followed = np.diff(np.flatnonzero(found)) == 1
    return np.vstack([[0, 0], steps * (followed / np.diff(times[found]))[:, None]])
