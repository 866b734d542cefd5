"""Would a model trained on this data lean on who is speaking?"""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import NamedTuple

import keras
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import KFold
from tqdm.auto import tqdm

from keras_sal.analysis import speaker_dependence
from keras_sal.data.features import as_vectors, sentiment_encoder, standard_features
from keras_sal.data.labels import as_classes, as_scores, is_intensity, labelled_rows, require_enough
from keras_sal.data.schema import Schema, Values, as_table, is_present
from keras_sal.data.speakers import Split, clear_gain, speaker_folds
from keras_sal.networks.sal.closed_form import SpeakerStatistics
from keras_zoo_core.checks import require_choice

_PROBE_WIDTH = 256
_MOST_SPEAKERS = 100
_NOTABLE_GAP = 0.03
_HEADINGS = {
    "random_split": "Label, known speakers",
    "speaker_split": "Label, new speakers",
    "majority": "Label, by guessing",
    "speaker_accuracy": "Speaker named",
    "speaker_chance": "Speaker, by guessing",
}

ModelInput = ArrayLike | Mapping[str, ArrayLike]


class _Probe(NamedTuple):
    """A row of `Audit.modalities`."""

    speaker_accuracy: float
    speaker_chance: float
    random_split: float
    speaker_split: float
    gap: float
    majority: float
    learned: bool
    leans: bool


@dataclass(frozen=True, repr=False)
class Audit:
    """What `audit` found. Printing it gives the verdict and the main table.

    Attributes
    ----------
    verdict : str
    p_value, cramers_v : float
        Whether label and speaker are tied (chi-square test), and how strongly, from 0 to 1.
    label_by_speaker : DataFrame
        Each speaker's number of rows in each class.
    modalities : DataFrame
        For each modality or layer, a linear probe's `speaker_accuracy` beside `speaker_chance`;
        its accuracy on the label under a `random_split` and a `speaker_split`, their `gap` and
        the `majority` class's share; whether it `learned` more than that, by two standard errors;
        and whether it `leans` on the speaker: it learned something, recognises speakers, and has
        a gap of at least 0.03 and two standard errors. The speaker is named among the 100 who
        have the most rows.
    by_speaker : DataFrame
        Each speaker's accuracy while held out, for each modality.
    speaker_effects : dict of DataFrame
        h(Z) for each modality: speakers by features, in standard deviations.

    Examples
    --------
    >>> speaker = np.arange(200) % 10
    >>> voice = np.random.default_rng(0).normal(size=(10, 8))[speaker]
    >>> found = audit(pd.DataFrame(voice).add_prefix("acoustic_"), speaker % 2, speaker)
    >>> found.modalities.leans.to_dict()
    {'acoustic': True}
    """

    verdict: str
    p_value: float
    cramers_v: float
    label_by_speaker: pd.DataFrame
    modalities: pd.DataFrame
    by_speaker: pd.DataFrame
    speaker_effects: dict[str, pd.DataFrame]

    @property
    def readable_modalities(self) -> pd.DataFrame:
        """`modalities` as text, with headings in plain words."""
        shares = self.modalities[list(_HEADINGS)].map("{:.0%}".format).rename(columns=_HEADINGS)
        shares.insert(0, "Relies on the speaker", np.where(self.modalities.leans, "yes", "no"))
        return shares.rename_axis(None)

    def __repr__(self) -> str:
        return f"{self.verdict}\n\n{self.readable_modalities.T.to_string()}"


def _correct(features: np.ndarray, labels: np.ndarray, folds: Iterable[Split]) -> np.ndarray:
    """Whether a linear probe gets each row right while the row is held out."""
    correct = np.zeros(len(labels))
    for kept, held_out in folds:
        has_choice = len(np.unique(labels[kept])) > 1
        probe = RidgeClassifierCV(np.logspace(0, 5, 6)) if has_choice else DummyClassifier()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            probe.fit(features[kept], labels[kept])
        correct[held_out] = probe.predict(features[held_out]) == labels[held_out]
    return correct


def _largest_share(codes: np.ndarray) -> float:
    return float(np.bincount(codes).max() / len(codes))


def _beats_guessing(correct: np.ndarray, truth: np.ndarray) -> bool:
    gain = correct - (truth == np.bincount(truth).argmax())
    return clear_gain(gain, np.arange(len(gain)), standard_errors=2)


def _probe(
    features: np.ndarray, labels: np.ndarray, codes: np.ndarray, seed: int
) -> tuple[_Probe, np.ndarray]:
    """One row of `Audit.modalities`, and which rows were right under the speaker split."""

    def random_folds(rows: int) -> Iterable[Split]:
        return KFold(min(5, rows), shuffle=True, random_state=seed).split(np.arange(rows))

    at_random = _correct(features, labels, random_folds(len(labels)))
    by_speaker = _correct(features, labels, speaker_folds(codes, seed=seed))
    frequent = np.isin(codes, np.argsort(-np.bincount(codes), kind="stable")[:_MOST_SPEAKERS])
    identified = _correct(features[frequent], codes[frequent], random_folds(frequent.sum()))
    gap, learned = at_random - by_speaker, _beats_guessing(at_random, labels)
    # A gap alone proves nothing: holding speakers out shifts the share of each label, which takes
    # even a probe that learned nothing below chance.
    could_lean = learned and _beats_guessing(identified, codes[frequent])
    has_gap = gap.mean() >= _NOTABLE_GAP and clear_gain(gap, codes, standard_errors=2)
    return _Probe(
        speaker_accuracy=identified.mean(),
        speaker_chance=_largest_share(codes[frequent]),
        random_split=at_random.mean(),
        speaker_split=by_speaker.mean(),
        gap=gap.mean(),
        majority=_largest_share(labels),
        learned=learned,
        leans=bool(could_lean and has_gap),
    ), by_speaker


def _verdict(p_value: float, strength: float, modalities: pd.DataFrame) -> str:
    is_tied = p_value < 0.01
    leaning = modalities[modalities.leans].sort_values("gap", ascending=False)
    if len(leaning):
        worst = leaning.iloc[0]
        opening = (
            f"A plain model does worse on new speakers: from the {worst.name} features it gets "
            f"{worst.random_split:.0%} of the labels right for speakers that it has heard, but "
            f"{worst.speaker_split:.0%} for new ones (always guessing the commonest label gets "
            f"{worst.majority:.0%})."
        )
    elif not modalities.learned.any():
        opening = (
            "Nothing was learned: even on speakers that it has heard, a plain model does not "
            "clearly beat always guessing the commonest label."
        )
    else:
        opening = "No clear sign that a plain model leans on who is speaking."
    degree = "strongly" if strength >= 0.5 else "moderately" if strength >= 0.25 else "weakly"
    tie = f"is {degree} tied" if is_tied else "is not clearly tied"
    sentences = [
        opening,
        f"The label {tie} to the speaker ({strength:.2f}, where 0 means that all speakers "
        "have the same mix of labels, and 1 that knowing the speaker settles it).",
    ]
    telling = modalities.loc[(modalities.speaker_accuracy - modalities.speaker_chance).idxmax()]
    if telling.speaker_accuracy - telling.speaker_chance > 0.1:
        sentences.append(
            f"The speaker shows most in the {telling.name} features, which identify them "
            f"{telling.speaker_accuracy:.0%} of the time (guessing: {telling.speaker_chance:.0%})."
        )
    else:
        sentences.append("Nothing identifies the speaker much better than chance.")
    if not modalities.learned.any():
        sentences.append("Add rows, or other features.")
    elif len(leaning) or is_tied:
        sentences.append("Judge any model on speakers that it has never heard, as evaluate does.")
    return " ".join(sentences)


def _layer_outputs(
    model: keras.Model, x: ModelInput, layers: Sequence[str] | None
) -> dict[str, Values]:
    names = [layer.name for layer in model.layers if not isinstance(layer, keras.layers.InputLayer)]
    for name in layers or ():
        require_choice(name, names, "layers")
    outputs = {name: model.get_layer(name).output for name in layers or names}
    inputs = model.inputs[0] if isinstance(model, keras.Sequential) else model.input
    return keras.Model(inputs, outputs).predict(x, verbose=0)


def _two_sides(scores: np.ndarray) -> np.ndarray:
    middle = 0 if scores.min() < 0 < scores.max() else scores.mean()
    return np.where(scores > middle, f"above {middle:.3g}", f"{middle:.3g} or below")


def audit(
    table: pd.DataFrame | ModelInput,
    y: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    modalities: Sequence[str] | None = None,
    encoder: str | PathLike[str] | Callable[[list[str]], ArrayLike] | None = None,
    encoder_prefix: str | None = None,
    intensity: bool = False,
    model: keras.Model | None = None,
    layers: Sequence[str] | None = None,
    random_state: int = 0,
    verbose: int = 0,
) -> Audit:
    """Is the label tied to the speaker, and which modality or layer gives the speaker away?

    Parameters
    ----------
    table, y, groups
        As in `SentimentClassifier.fit`.
    modalities, encoder, encoder_prefix : optional
        As in `SentimentClassifier`.
    intensity : bool, default=False
        Take whole numbers as scores, as labels with fractions always are. Scores are split into
        two classes: by sign, or about their mean if all have one sign.
    model : keras.Model, optional
        Audit this Functional or Sequential model's layers instead. `table` is then its input,
        best from rows that it was not trained on.
    layers : list of str, optional
        Which of the model's layers; by default all.
    """
    for_text = {"encoder": encoder, "encoder_prefix": encoder_prefix}
    unused = {"layers": layers} if model is None else {"modalities": modalities, **for_text}
    for name, value in unused.items():
        if value is not None:
            raise ValueError(f"`{name}` has no use with{'out' * (model is None)} `model`.")
    if model is None:
        frame = table = as_table(table)
    else:
        frame = pd.DataFrame(index=range(len(keras.tree.flatten(table)[0])))
    labels, codes, speakers = labelled_rows(frame, y, groups)
    require_enough(codes, speakers)
    if intensity or is_intensity(labels):
        labels = _two_sides(as_scores(labels))
    classes, labels = as_classes(labels)
    if model is None:
        named = [name for name in (y, groups) if isinstance(name, str)]
        values = Schema.of(table, modalities, exclude=named).read(table)
    else:
        values = _layer_outputs(model, table, layers)
    text_encoder = None
    if model is None and "text" in values:
        text_encoder = sentiment_encoder(encoder, encoder_prefix)
    elif given := [f"`{name}`" for name, value in for_text.items() if value is not None]:
        warnings.warn(
            f"There is no text, so the audit does not use {' or '.join(given)}.", stacklevel=2
        )

    probes, by_speaker, effects = {}, {}, {}
    for name, value in tqdm(
        values.items(), "Auditing", unit="modality", disable=None if verbose else True
    ):
        present = is_present(value)
        own_labels, own_codes = labels[present], codes[present]
        if len(np.unique(own_codes)) < 2:
            warnings.warn(
                f"The audit leaves out {name}: fewer than 2 speakers have it.", stacklevel=2
            )
            continue
        vectors = as_vectors(value, text_encoder, verbose=verbose)[present]
        features = standard_features(vectors, random_state, _PROBE_WIDTH)[0]
        probes[name], correct = _probe(features, own_labels, own_codes, random_state)
        by_speaker[name] = pd.Series(correct).groupby(speakers[own_codes]).mean()
        statistics = SpeakerStatistics.of(features, np.eye(len(classes))[own_labels], own_codes)
        seen = np.unique(own_codes)
        spread = np.maximum(features.std(0), 1e-6)
        effects[name] = pd.DataFrame(statistics.effects(0, True)[seen] / spread, speakers[seen])
    if not probes:
        raise ValueError(
            "`table` must have a modality that at least 2 speakers have. Received: none. "
            "Add rows from other speakers."
        )
    _, p_value, strength = speaker_dependence(labels, codes)
    found = pd.DataFrame(probes.values(), list(probes)).rename_axis("modality")
    return Audit(
        _verdict(p_value, strength, found),
        p_value,
        strength,
        pd.crosstab(speakers[codes], classes[labels], rownames=["speaker"], colnames=["label"]),
        found,
        pd.DataFrame(by_speaker).rename_axis("speaker"),
        effects,
    )
