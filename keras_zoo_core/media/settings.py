"""What the extractor computes, in a form that a model file can record."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Final, Literal, Self

from keras_zoo_core.checks import require_choice

# Raise this when a feature's definition changes: models and resumed rows rely on it.
FEATURES_VERSION = 1
ACOUSTIC_CHOICES: Final = ("whisper", "builtin", "opensmile")
ENCODER_PREFIX = "acoustic_whisper_"


@dataclass(frozen=True, kw_only=True)
class ExtractorSettings:
    """Choices that decide the columns and values that ``extract_features`` returns.

    Parameters
    ----------
    acoustic : {"whisper", "builtin", "opensmile"} or None, default="whisper"
        ``"builtin"`` gives measures of prosody, spectrum and voice quality. ``"whisper"`` adds the
        middle layers of Whisper's encoder, as the columns ``acoustic_whisper_*``.
        ``"opensmile"`` gives eGeMAPS, whose licence forbids commercial use.
    visual : {"landmarks"} or None, default="landmarks"
        Use None for recordings without a picture.
    speech_model : str or None, default="openai/whisper-base"
        Hugging Face name or folder of the Whisper model for rows that have no text.
    language : str or None, default=None
        Code of the spoken language, such as ``"es"``. None detects it once for each speaker,
        or for each file where no speaker is given.
    sequences : bool, default=False
        Give one array of frames in each cell instead of statistics of the utterance.

    Examples
    --------
    >>> settings = ExtractorSettings(visual=None, language="es")
    >>> ExtractorSettings.from_dict(settings.to_dict()) == settings
    True
    """

    acoustic: Literal["whisper", "builtin", "opensmile"] | None = "whisper"
    visual: Literal["landmarks"] | None = "landmarks"
    speech_model: str | None = "openai/whisper-base"
    language: str | None = None
    sequences: bool = False

    def __post_init__(self) -> None:
        require_choice(self.acoustic, (*ACOUSTIC_CHOICES, None), "acoustic")
        require_choice(self.visual, ("landmarks", None), "visual")
        require_choice(self.sequences, (False, True), "sequences")
        for name in ("speech_model", "language"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, str) and value):
                raise ValueError(f"`{name}` must be a non-empty str or None; received {value!r}.")

    @property
    def uses_whisper(self) -> bool:
        """Whether extracting runs a Whisper model, and so needs TensorFlow."""
        return self.acoustic == "whisper" or self.speech_model is not None

    def to_dict(self) -> dict[str, Any]:
        """Return the settings and the version of the feature definitions as JSON values."""
        return {**asdict(self), "version": FEATURES_VERSION}

    @classmethod
    def from_dict(cls, recorded: Mapping[str, Any]) -> Self:
        """Restore the settings that ``to_dict`` recorded."""
        values = dict(recorded)
        version = values.pop("version", FEATURES_VERSION)
        if version != FEATURES_VERSION:
            raise ValueError(
                f"These settings describe version {version!r} of the features, and this package "
                f"computes version {FEATURES_VERSION}. Extract the features and fit again."
            )
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in values if name not in known]:
            raise ValueError(f"Unknown extractor settings {unknown}; the settings are {known}.")
        return cls(**values)

    @classmethod
    def common(cls, records: Iterable[Mapping[str, Any]]) -> Self:
        """Return the settings of several tables, whose features must have been made alike.

        They may differ in how their texts were transcribed.
        """
        first, *others = map(cls.from_dict, records)
        for other in others:
            for name in ("acoustic", "visual", "sequences"):
                if (one := getattr(first, name)) != (another := getattr(other, name)):
                    raise ValueError(
                        f"The tables' features were extracted with different settings: {name} is "
                        f"{one!r} in one and {another!r} in another. Extract them all the same way."
                    )
            first = replace(
                first,
                speech_model=first.speech_model or other.speech_model,
                language=first.language if first.language == other.language else None,
            )
        return first

    def only(self, modalities: Collection[str]) -> Self:
        """Switch off whichever of "text", "acoustic" and "visual" is not in `modalities`."""
        return replace(
            self,
            speech_model=self.speech_model if "text" in modalities else None,
            acoustic=self.acoustic if "acoustic" in modalities else None,
            visual=self.visual if "visual" in modalities else None,
        )
