"""The scorers' constants. `python -m benchmarks.one_class.constants` chooses them.

A name ends in a modality's, or in "other" for every modality that is not listed.
"""

CONSTANTS = {
    # The mean length of each modality among the MVAE's inputs.
    "input/semantic": 1.3,
    "input/vocabulary": 0.7,
    "input/linguistic": 0.5,
    "input/other": 1.0,
    # With a pile: the mean squared length of each block of features, and the ridge penalties.
    "pile/latent": 1.5,
    "pile/semantic": 0.6,
    "pile/characters": 0.8,
    "pile/phrasing": 0.0,
    "pile/linguistic": 0.0,
    "pile/other": 0.2,
    "ridge/pile": 0.015,
    "ridge/share": 3.0,
    "ridge/example": 1.2,
    # Without a pile: the weight of each measure.
    "closeness/semantic": 3.0,
    "closeness/phrasing": 0.5,
    "closeness/linguistic": 0.4,
    "closeness/other": 1.25,
    "known/characters": 0.8,
    "known/other": 0.2,
    "typical/characters": 0.2,
    "typical/other": 0.4,
}


def constant(group: str, modality: str) -> float:
    return CONSTANTS.get(f"{group}/{modality}", CONSTANTS[f"{group}/other"])
