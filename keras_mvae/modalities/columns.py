"""The modalities that come as columns of the user's table."""

from dataclasses import dataclass

import numpy as np

from keras_mvae.documents.reading import Documents


@dataclass(frozen=True)
class Columns:
    """Numbers, or a place as a point on the unit sphere. `read_documents` has checked them."""

    name: str
    kind: str = "measures"

    def read(self, documents: Documents) -> np.ndarray:
        return documents.columns[self.name]
