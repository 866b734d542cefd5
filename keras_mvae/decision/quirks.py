"""Words and layout that all examples share, and that may be how they were gathered."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from keras_mvae.scoring.words import content_words

_FEWEST_EXAMPLES, _MOST_TEXTS = 8, 1_000
_OF_EXAMPLES = 0.95
_WORD_IN_PILE, _LAYOUT_IN_PILE = 2 / 3, 1 / 3  # above these, a trait is just usual
_SHORTEST_STEM, _LONGEST_STEM, _MOST_NAMED = 4, 20, 3
_MARK = re.compile(r"[^\w\s]")


def _stems(words: list[str]) -> set[str]:
    """Whole words and their beginnings, so that "track" is found in "tracking"."""
    lengths = range(_SHORTEST_STEM, _LONGEST_STEM)
    return {word[:length] for word in set(words) for length in lengths}


def _layout(text: str, has_pile: bool) -> set[str]:
    facts = {
        "has a link": "://" in text,
        "is in capitals": text.isupper(),
        # These are usual in many kinds of text, so they mean something only beside a pile.
        "is in lower case": has_pile and text.islower(),
        "has capitals": has_pile and text != text.lower(),
        "has a number": has_pile and any(map(str.isdigit, text)),
        "has no punctuation": has_pile and not _MARK.search(text),
        f'ends with "{text[-1:]}"': has_pile and _MARK.match(text[-1:]),
    }
    marks = set(_MARK.findall(text)) - (set() if has_pile else set(".,?!'’。，"))
    return {fact for fact, holds in facts.items() if holds} | {f'has "{m}"' for m in marks}


def _shared(traits: Sequence[set[str]]) -> list[str]:
    """Those of nearly all documents, longest first, without the beginnings of longer ones."""
    counts = Counter(trait for own in traits for trait in own)
    shared = [trait for trait, count in counts.items() if count >= _OF_EXAMPLES * len(traits)]
    shared.sort(key=lambda trait: (-len(trait), trait))
    return [
        t
        for at, t in enumerate(shared)
        if not any(s.startswith(t[:-1]) for s in shared[:at] if len(s) > len(t))
    ]


def _listed(items: list[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def without_words(verdict: str) -> str:
    """A verdict as a model file may hold it: the examples' words, such as a surname, left out."""
    return re.sub(r'"\w[^"]*"', '"…"', verdict)


def shared_quirks(examples: Sequence[str], pile: Sequence[str] = (), accepted: float = 1) -> str:
    """A caveat about what nearly every example has and much of the pile lacks, or "".

    `accepted` is the part of the pile that the model accepts.
    """
    if len(examples) < _FEWEST_EXAMPLES:
        return ""
    examples, pile = examples[:_MOST_TEXTS], pile[:_MOST_TEXTS]
    content = content_words(examples)
    stems, layouts = list(map(_stems, content)), [_layout(text, bool(pile)) for text in examples]
    whole = {word for own in content for word in own}
    words, traits = _shared([own & whole for own in stems]), _shared(layouts)
    lower = [text.lower() for text in pile] if words else []
    words = [w for w in words if sum(w in text for text in lower) <= _WORD_IN_PILE * len(pile)]
    in_pile = Counter(trait for text in pile for trait in _layout(text, True))
    traits = [trait for trait in traits if in_pile[trait] <= _LAYOUT_IN_PILE * len(pile)]
    words, traits = words[:_MOST_NAMED], traits[:_MOST_NAMED]
    if not words and not traits:
        return ""
    have_all = (set(words) <= a and set(traits) <= b for a, b in zip(stems, layouts, strict=True))
    facts = ["contains " + _listed([f'"{word}"' for word in words])] if words else []
    caveat = (
        f"{'Every' if all(have_all) else 'Nearly every'} example {_listed(facts + traits)}. If "
        "that is how they were gathered, matches without it will be missed: add some examples "
        "that lack it."
    )
    with_word = np.mean([words[0] in text for text in lower]) if words and pile else 0
    if with_word > 2 * accepted:
        caveat += (
            f' About {with_word:.0%} of the pile contains "{words[0]}", but only {accepted:.0%} is '
            "accepted. If that word is what makes a match, the examples are narrower than the "
            "matches, and most matches are missed: add examples from the pile, or review it."
        )
    return caveat
