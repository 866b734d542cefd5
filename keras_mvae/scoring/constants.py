"""The scorers' constants. `python -m benchmarks.one_class.constants` searches for better ones.

A name ends in a modality's, or in "other" for every modality that is not listed.
"""

CONSTANTS = {
    # The length of each modality among the MVAE's inputs.
    "input/semantic": 8.0,
    "input/phrasing": 3.5,
    "input/vocabulary": 4.0,
    "input/linguistic": 2.0,
    "input/other": 6.0,
    # With a pile: the mean squared length of each block of features, and the ridge penalties.
    "pile/latent": 1.5,
    "pile/semantic": 0.6,
    "pile/characters": 1.2,
    "pile/phrasing": 0.0,
    "pile/linguistic": 0.05,
    "pile/other": 0.5,
    "ridge/pile": 6.4,
    "ridge/example": 1.2,
    # The share model's prior: its median slope, and how far it leans to larger shares.
    "share/slope": 3.0,
    "share/power": 0.3,
    # Without a pile: the weight of each measure.
    "closeness/semantic": 6.0,
    "closeness/phrasing": 0.2,
    "closeness/linguistic": 0.3,
    "closeness/other": 1.25,
    "known/other": 0.7,
    "typical/other": 0.2,
}


def constant(group: str, modality: str) -> float:
    return CONSTANTS.get(f"{group}/{modality}", CONSTANTS[f"{group}/other"])
