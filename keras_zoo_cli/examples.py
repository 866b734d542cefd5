"""The demos' data. All of it is made up here: no review, speaker or measurement is real."""

import itertools

import numpy as np
import pandas as pd

_PARTS = ["the search", "the calendar", "the camera", "the map", "sync", "the widget",
          "dark mode", "the login screen", "photo upload", "the reminder list", "offline mode",
          "export"]  # fmt: skip
_OPENINGS = ["", "", "", "Honestly, ", "Since last week ", "On my tablet ", "Well, ", "For me ",
             "After the update ", "Second review: "]  # fmt: skip
_REVIEWS = {
    "bug report": (
        ["{} crashes every time I open it", "{} freezes and I have to restart the phone",
         "{} shows an error and then a blank page", "{} stopped working", "{} will not load",
         "{} lost all my entries", "the app closes itself when I tap {}",
         "{} hangs at 99% and never finishes", "I get error 503 from {}", "nothing happens in {}"],
        ["Please fix this.", "Reinstalling did not help.", "It worked before.", "Any fix?", "", ""],
    ),
    "praise": (
        ["{} is a joy to use", "I love {}", "{} saves me an hour a day", "{} works like a charm",
         "{} is fast and never lets me down", "I recommend it to everyone, above all for {}",
         "{} looks beautiful", "I open {} every morning"],
        ["Five stars.", "Thank you!", "Great work.", "Best app I have.", "", ""],
    ),
    "wish": (
        ["it would be nice to have more colours in {}", "could {} come in Spanish too",
         "I would like to share {} with my family", "{} could use bigger buttons",
         "maybe add shortcuts to {}", "I hope {} comes to the watch"],
        ["Just an idea.", "Please add this.", "Thank you!", "", ""],
    ),
    "price": (
        ["{} should be free", "paying monthly for {} is too much", "there are too many ads in {}",
         "{} is worth the price", "I only subscribed for {}"],
        ["Three stars.", "Think about students.", "It was cheaper before.", "", ""],
    ),
}  # fmt: skip
_OPINIONS = {
    "positive": ["was wonderful", "kept me smiling", "is worth seeing twice", "really moved me"],
    "negative": ["was a bore", "made no sense", "is a waste of an evening", "let me down"],
    "either": ["was long", "is what you would expect", "surprised me", "was different"],
}
_SUBJECTS = ["The film", "The ending", "The music", "The lead actor", "The plot", "That scene"]


def app_reviews() -> tuple[pd.DataFrame, pd.DataFrame]:
    """60 bug reports, and a pile of 600 other reviews whose `kind` column holds the truth."""
    rng = np.random.default_rng(0)

    def reviews(kind: str, count: int) -> pd.DataFrame:
        claims, endings = _REVIEWS[kind]
        every = itertools.product(_OPENINGS, claims, _PARTS, endings)
        texts = sorted({f"{a}{b.format(part)}. {c}".strip() for a, b, part, c in every})
        chosen = [text[0].upper() + text[1:] for text in rng.choice(texts, count, replace=False)]
        return pd.DataFrame({"text": chosen, "kind": kind})

    bugs = reviews("bug report", 180)
    others = [reviews("praise", 240), reviews("wish", 120), reviews("price", 120)]
    pile = pd.concat([bugs[60:], *others]).sample(frac=1, random_state=0, ignore_index=True)
    pile.insert(0, "id", [f"{number:04d}" for number in range(1, len(pile) + 1)])
    return bugs[:60][["text"]], pile


def utterances(*, with_text: bool, speakers: int = 24, each: int = 20) -> pd.DataFrame:
    """Most speakers are mostly positive or mostly negative, and their voices tell them apart."""
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(speakers), each)
    is_positive = rng.uniform(size=len(who)) < np.where(who % 2, 0.85, 0.15)
    mood = np.where(is_positive, 1.0, -1.0)
    table: dict[str, list[str] | np.ndarray] = {
        "speaker": [f"speaker {number + 1:02d}" for number in who],
        "label": np.where(is_positive, "positive", "negative"),
    }
    if with_text:
        opinions = np.where(rng.uniform(size=len(who)) < 0.4, table["label"], "either")
        table["text"] = [f"{rng.choice(_SUBJECTS)} {rng.choice(_OPINIONS[o])}." for o in opinions]
    numbers = {
        "acoustic_energy": 0.7 * mood + rng.normal(size=len(who)),
        "visual_smile": 0.5 * mood + rng.normal(size=len(who)),
        "visual_brow": rng.normal(size=len(who)),
    }
    for number in range(1, 21):
        voice = rng.normal(size=speakers)[who]
        numbers[f"acoustic_timbre_{number:02d}"] = voice + 0.2 * rng.normal(size=len(who))
    return pd.DataFrame(table | numbers).round(4)
