"""Making and loading sentiment models from a command's options."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from keras_zoo_cli.sal.options import SentimentOptions
from keras_zoo_cli.sal.parser import PRETRAINED
from keras_zoo_core.saving import format_version

if TYPE_CHECKING:
    from keras_sal import SentimentClassifier, SentimentRegressor

Model: TypeAlias = "SentimentClassifier | SentimentRegressor"


def new_model(options: SentimentOptions, is_intensity: bool) -> Model:
    from keras_sal import SentimentClassifier, SentimentRegressor

    return (SentimentRegressor if is_intensity else SentimentClassifier)(
        options.preset,
        modalities=options.modalities,
        encoder=options.encoder,
        encoder_prefix=options.encoder_prefix,
        pretrained=not options.no_pretrained,
        word_vectors=options.word_vectors,
        fine_tune=options.fine_tune,
        random_state=options.seed,
        strategy=options.strategy,
        verbose=options.verbose,
    )


def check_model(options: SentimentOptions) -> None:
    """Refuse a wrong file before TensorFlow loads. A pretrained model's name is no Path."""
    if isinstance(options.model, Path):
        if not options.model.exists():
            raise FileNotFoundError(
                f"There is no model file at {options.model}. Check the path, or name a "
                f"pretrained model: {', '.join(PRETRAINED)}."
            )
        format_version(options.model, "sentiment model")
        why = "chooses between the two forms of a pretrained model. A model file has only one."
        options.refuse(["intensity"], why)


def loaded_model(options: SentimentOptions) -> Model:
    from keras_sal import SentimentRegressor, load_model

    if options.intensity:
        model: Model = SentimentRegressor.load(str(options.model), options.encoder)
    else:
        model = load_model(
            str(options.model),
            options.encoder,
            word_vectors=options.word_vectors,
            fine_tune=options.fine_tune,
        )
    unused = [n for n in ("encoder", "word_vectors", "fine_tune") if getattr(model, n) is None]
    if model.preset != "accurate":
        unused.append("fine_tune")
    options.refuse(unused, "is of no use to this model. Leave it out.")
    return model
