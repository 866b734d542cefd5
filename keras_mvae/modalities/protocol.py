"""What a modality is."""

from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from keras_mvae.documents.reading import Documents

Matrix: TypeAlias = np.ndarray | sparse.csr_array
# One matrix for each modality, by name, with a row for each document.
Views = dict[str, Matrix]
KINDS = ("embedding", "measures", "counts")


@runtime_checkable
class Modality(Protocol):
    """One way to describe a document in numbers. Pass your own in `modalities=`.

    Attributes
    ----------
    name : str
        Also its column in `explain`.
    kind : str
        How the classifier scales it. An "embedding" is a vector whose direction matters.
        "measures" are columns with units of their own, each of which is standardised. "counts"
        are a sparse matrix, which is weighted by TF-IDF.

    Examples
    --------
    >>> from keras_mvae import OneClassTextClassifier
    >>> class Prices:
    ...     name, kind = "prices", "measures"
    ...
    ...     def read(self, documents):
    ...         return [[text.count("$")] for text in documents.texts]
    >>> finder = OneClassTextClassifier("fast", modalities=["characters", Prices()])
    """

    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> str: ...

    def read(self, documents: Documents) -> ArrayLike | sparse.sparray:
        """A row for each of `documents.texts`, which depends on that document alone.

        `documents.table` holds the rows as they were given. A row of NaN lacks this modality.
        """
