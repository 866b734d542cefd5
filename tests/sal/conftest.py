import pytest

from keras_sal import SentimentClassifier
from tests.helpers import word_encoder
from tests.sal.made_up import utterances


@pytest.fixture(scope="package")
def fitted():
    """Shared between tests: do not change it."""
    table = utterances()
    table.attrs["extractor"] = {"acoustic": "builtin", "sequences": False}
    return SentimentClassifier(encoder=word_encoder).fit(table)
