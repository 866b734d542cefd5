"""The finder's constants. `python -m benchmarks.one_class.constants` searches for better ones.

In the first three groups, a name ends in a modality's, or in "other" for all that are not listed.
"""

CONSTANTS = {
    # The length of each modality among the MVAE's inputs.
    "input/semantic": 8.0,
    "input/phrasing": 3.5,
    "input/vocabulary": 4.0,
    "input/linguistic": 2.0,
    "input/other": 6.0,
    # With a pile: the mean squared length of each block of features.
    "pile/latent": 1.5,
    "pile/semantic": 0.5,
    "pile/vocabulary": 7.5,
    "pile/characters": 1.2,
    "pile/phrasing": 0.0,
    "pile/linguistic": 0.08,
    "pile/other": 0.5,
    # Without a pile: the weight of each measure.
    "variance/semantic": 6.0,
    "variance/phrasing": 1.5,
    "variance/linguistic": 0.3,
    "variance/other": 1.25,
    "known/other": 0.7,
    "typical/other": 0.2,
    # The learner's variances, in units of a text's: each kind of label's noise, and the intercept.
    "ridge/match": 0.3,
    "ridge/other": 100.0,
    "ridge/intercept": 1.5,
    # Damping: an unlabelled row's noise, and the part by which it must cut the examples' ranks.
    "ridge/pile": 10.0,
    "ridge/least_gain": 0.2,
    # The calibration's prior: the curve's median slope and the spread of its logarithm, how far
    # larger shares are favoured, and the odds of each lower ceiling and of each higher floor.
    "calibration/slope": 2.5,
    "calibration/slope_spread": 1.1,
    "calibration/share_power": 0.125,
    "calibration/ceiling_odds": 0.4,
    "calibration/floor_odds": 0.2,
    # Examples count as this many at most. They are easier than the pile's matches by so many of
    # their standard deviations, and at these odds they say nothing about the share.
    "calibration/examples": 40.0,
    "calibration/easier": 0.1,
    "calibration/atypical_odds": 0.03,
    # A mark counts as less than one, since marks share the model's errors. The real curve lies
    # about this far from the nearest one on the grid, in log-odds.
    "calibration/mark": 0.5,
    "calibration/error": 0.35,
    # Below this chance, a text is not accepted however poor the best F1 is.
    "calibration/least_chance": 0.05,
    # The reader. Its score and state have these parts of the other features' variance. The carried
    # score counts this many times the text's own, and a description lies so many deviations high.
    "reader/score": 0.02,
    "reader/state": 0.1,
    "reader/carried": 3.0,
    "reader/description": 3.0,
    "reader/penalty": 3.0,
}


def constant(group: str, modality: str) -> float:
    return CONSTANTS.get(f"{group}/{modality}", CONSTANTS[f"{group}/other"])
