import subprocess
import sys
import zlib

import numpy as np


def run_python(code, *arguments):
    """Run `code` in a new process and return what it printed."""
    result = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def word_encoder(texts, width=32):
    """A stand-in encoder: the sum of a fixed random vector for each word."""
    vectors = np.zeros((len(texts), width), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        for word in text.lower().split():
            vector += np.random.default_rng(zlib.crc32(word.encode())).normal(size=width)
    return vectors
