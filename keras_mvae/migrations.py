"""Reads the model files of format 2 (version 0.2.0), and scores those of format 1 (0.1.0).

Nothing here can train. A model of format 1 keeps its state as it was read, and writes it back
unchanged.
"""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin
from sklearn.metrics.pairwise import euclidean_distances

from keras_mvae.documents.reading import Documents
from keras_mvae.modalities.featurizer import Featurizer
from keras_mvae.modalities.liwc import LiwcDictionary
from keras_mvae.modalities.ngrams import BUCKETS, ngram_counts, to_buckets, word_counts
from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.scaling import Affine, Scaling, Silhouettes
from keras_mvae.modalities.style import STYLE_MEASURES, sentence_counts, style_measures
from keras_mvae.modalities.tfidf import with_values
from keras_mvae.presets import FinderSettings
from keras_mvae.scoring.latent import LatentModel
from keras_mvae.scoring.pile import corrections_for
from keras_mvae.scoring.scorer import Parts
from keras_mvae.scoring.sphere import SphereScorer
from keras_zoo_core.encoders import TransformerEncoder, restore_encoder
from keras_zoo_core.encoders.pooling import unit_rows
from keras_zoo_core.words import Characters

_SKETCH_WIDTH = 512
_LIWC_WORD = re.compile(r"\w+(?:'\w+)*")


def _from_format_2(state: dict[str, Any]) -> dict[str, Any]:
    featurizer, scorer = state["featurizer"], state["scorer"][1]
    opening_only = featurizer.pop("opening_only")
    featurizer["reading"] = {"passages": 3, "opening_only": opening_only, "word_pairs": False}
    for kind, values in scorer["latent"]["scaling"].values():
        if kind == "TfIdf":
            values["frequency"] = values.pop("holders")
    if "standards" in scorer:
        standards = scorer["standards"].items()
        scorer["standards"] = {re.sub("^closeness/", "variance/", k): v for k, v in standards}
    return state


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """An old state in today's layout."""
    if "detector" not in state:
        return state if state["scorer"][0] in SCORERS else _from_format_2(state)
    return state | {
        "featurizer": state["featurizer"] | {"settings": state["settings"]},
        "scorer": ["Format1Scorer", state["detector"] | {"settings": state["settings"]}],
        "pile_share_interval": None if state["pile_share"] is None else (0.0, 1.0),
        "trust": "uncertain",
        "verdict": "This model was saved by version 0.1.0, which gave no verdict. Fit it again "
        "to get one.",
    }


def _sketch(owner: np.ndarray, buckets: np.ndarray, values: np.ndarray, rows: int) -> np.ndarray:
    signed = np.where(buckets & _SKETCH_WIDTH, values, -values)
    cells = owner.astype(np.int64) * _SKETCH_WIDTH + (buckets & (_SKETCH_WIDTH - 1))
    return np.bincount(cells, signed, rows * _SKETCH_WIDTH).reshape(rows, -1).astype(np.float32)


def _word_sketch(characters: Characters) -> np.ndarray:
    starts, stops = characters.word_spans
    hashes, owner = characters.word_hashes, characters.word_owner
    first = np.unique(hashes + owner.astype(np.uint64), return_index=True)[1]
    weights = np.minimum((stops - starts)[first], 6) ** 2.0
    return _sketch(owner[first], to_buckets(hashes[first]), weights, characters.count)


@dataclass
class Format1Featurizer(Featurizer):
    state: Any = None

    @classmethod
    def from_state(cls, state: dict[str, Any], encoder: Any, given: Any) -> Self:
        return cls([], state["encoder"] and restore_encoder(state["encoder"], encoder), state=state)

    def get_state(self) -> dict[str, Any]:
        return self.state

    def __call__(self, documents: Documents) -> Views:
        wanted, as_in_paper = (self.state["settings"][name] for name in ("modalities", "sphere"))
        texts, characters, encoder = documents.texts, documents.characters, self.encoder
        words, ngrams = (
            np.bincount(characters.word_owner, minlength=len(texts)),
            ngram_counts(characters),
        )
        if isinstance(encoder, TransformerEncoder) and not as_in_paper:
            semantic, phrasing = encoder.encode_documents(texts)
        else:
            semantic = encoder.encode(texts) if encoder else _word_sketch(characters)
            owner = np.repeat(np.arange(len(texts)), np.diff(ngrams.indptr))
            phrasing = _sketch(owner, ngrams.indices, 1 + np.log(ngrams.data), len(texts))
        views: Views = {"semantic": semantic, "phrasing": phrasing}
        if not as_in_paper:
            origins = self.state["origins"]
            views = {n: unit_rows(unit_rows(rows) - origins.get(n, 0)) for n, rows in views.items()}
        if "linguistic" in wanted:
            style = views["linguistic"] = style_measures(characters)
            sentences = sentence_counts(characters, unspaced_ends="")
            style[:, STYLE_MEASURES.index("log_sentence_length")] = np.log1p(words / sentences)
        if self.state["liwc"]:
            split = [_LIWC_WORD.findall(text.lower().replace("’", "'")) for text in texts]
            views["liwc"] = np.sqrt(LiwcDictionary(**self.state["liwc"]).shares(split))
        counts = {"vocabulary": word_counts(characters), "characters": ngrams}
        more = {"length": np.log1p(words), "density": views["semantic"]}
        return views | counts | documents.columns | more


def _unpacked(packed: list[np.ndarray]) -> np.ndarray:
    values = np.zeros(BUCKETS, packed[1].dtype)
    values[packed[0]] = packed[1]
    return values


def _affine(state: dict[str, Any]) -> dict[str, Any]:
    return {
        name: Affine(centre, state["scales"][name]) for name, centre in state["centres"].items()
    }


class _Vocabulary:
    def __init__(self, state: dict[str, Any]) -> None:
        self.frequency = _unpacked(state["frequency"])
        self.documents, self.prior_count, self.unseen_rate = state["numbers"]
        self.expected = np.flatnonzero(self.frequency >= 0.95 * self.documents)

    def unseen_share(self, counts: sparse.csr_array) -> np.ndarray:
        unseen = with_values(counts, counts.data * (self.frequency[counts.indices] == 0)).sum(1)
        return (unseen + self.prior_count * self.unseen_rate) / (counts.sum(1) + self.prior_count)

    def surprise(self, counts: sparse.csr_array) -> np.ndarray:
        nats = -np.log1p(-self.frequency[self.expected] / (self.documents + 1))
        return (nats.sum() - counts[:, self.expected].sign() @ nats) / max(len(nats), 1)

    def tf_idf(self, counts: sparse.csr_array) -> sparse.csr_array:
        idf = 1 + np.log((self.documents + 1) / (self.frequency[counts.indices] + 1))
        values = (1 + np.log(counts.data)) * idf
        lengths = np.sqrt(with_values(counts, values * values).sum(1))
        return with_values(counts, values / np.repeat(lengths, np.diff(counts.indptr)))


def _neighbour_distance(rows: np.ndarray, reference: np.ndarray) -> np.ndarray:
    squared = euclidean_distances(np.nan_to_num(rows).astype(float), reference, squared=True)
    count = min(5, len(reference))
    distances = np.sqrt(np.partition(squared, count - 1, axis=1)[:, :count].mean(1))
    return np.where(np.isnan(rows).all(1), np.nan, distances)


class Format1Scorer:
    """Stands where a `Scorer` does."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state, latent, strict = state, state["latent"], state["scorer"]
        settings = {name: value for name, value in state["settings"].items() if name != "sphere"}
        scalers = _affine(latent["scaling"])
        self.semantic = scalers["semantic"]
        if latent["density"]:
            scalers["density"] = Silhouettes(latent["density"])
        self.latent = LatentModel(FinderSettings(**settings, variance=0.5, modality_dropout=0.0))
        self.latent.scaling = Scaling({name: scalers[name] for name in latent["widths"]})
        self.latent.restore_network(latent["widths"], latent["weights"])
        self.examples = strict["reference"]["semantic"]
        self.sphere = None
        if state["settings"]["sphere"]:
            self.sphere = SphereScorer(
                self.latent, self.examples, strict["svdd"], strict["typical"]
            )
        known = strict.get("vocabularies", {})
        self.known = {name: _Vocabulary(vocabulary) for name, vocabulary in known.items()}
        if pile := state["pile"]:
            self.in_pile = {name: _Vocabulary(v) for name, v in pile["vocabularies"].items()}
            self.weights = pile["weights"] | {
                n: _unpacked(pile["weights"][n]) for n in self.in_pile
            }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(state)

    def get_state(self) -> dict[str, Any]:
        return self.state

    def _familiarity(self, views: Views) -> Parts:
        strict, inputs = self.state["scorer"], self.latent.scaling(views)
        errors = self.latent.network.encode_with_errors(inputs)[1]
        length = np.clip(views["length"], *strict["length_range"])
        parts: Parts = {}
        for key, (slope, mean, spread, weight) in strict["calibration"].items():
            name, _, measure = key.rpartition("/")
            if measure == "neighbours":
                values = _neighbour_distance(inputs[name], strict["reference"][name])
            elif measure == "reconstruction":
                values = np.sqrt(errors[name])
            elif measure == "unseen":
                values = self.known[name].unseen_share(views[name])
            else:
                values = self.known[name].surprise(views[name])
            deviations = 8 * np.tanh(np.nan_to_num((values - slope * length - mean) / spread) / 8)
            parts[name] = parts.get(name, 0) - weight * (np.logaddexp(0, deviations) - np.log(2))
        return parts

    def _against_pile(self, views: Views) -> Parts:
        views = views | {"latent": self.encode(views)}
        if not self.sphere:
            views["familiarity"] = np.sum(list(self._familiarity(views).values()), 0)[:, None]
        if "vocabulary" in self.known:
            surprise = self.known["vocabulary"].surprise(views["vocabulary"])
            views["vocabulary/expected"] = surprise[:, None]
        blocks = {
            name: np.nan_to_num(rows).clip(-4, 4) / rows.shape[1] ** 0.5
            for name, rows in Scaling(_affine(self.state["pile"]["scaling"]))(views).items()
        }
        blocks |= {name: known.tf_idf(views[name]) for name, known in self.in_pile.items()}
        parts: Parts = {}
        for name, rows in blocks.items():
            modality = name.removesuffix("/expected")
            parts[modality] = parts.get(modality, 0) + (rows @ self.weights[name]).astype(float)
        return parts

    def parts(self, views: Views) -> Parts:
        if self.state["pile"]:
            return self._against_pile(views)
        return self.sphere.parts(views) if self.sphere else self._familiarity(views)

    def baseline(self, views: Views, keys: np.ndarray) -> np.ndarray:
        if pile := self.state["pile"]:
            return pile["intercept"] + corrections_for(keys, pile["keys"], pile["corrections"])
        return self.sphere.baseline(views, keys) if self.sphere else np.zeros(len(keys))

    def score(self, views: Views, keys: np.ndarray) -> np.ndarray:
        if self.sphere and not self.state["pile"]:
            return self.sphere.score(views, keys)
        return sum(self.parts(views).values(), self.baseline(views, keys))

    def encode(self, views: Views) -> np.ndarray:
        return self.latent.encode(views)

    def nearest_example(self, views: Views) -> np.ndarray:
        return pairwise_distances_argmin(self.semantic(views["semantic"]), self.examples)


SCORERS = {"Format1Scorer": Format1Scorer}
