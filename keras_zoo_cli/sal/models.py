"""Making and loading sentiment models from a command's options."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from keras_zoo_cli.arguments import refuse_options
from keras_zoo_cli.running import verbosity
from keras_zoo_cli.sal.parser import PRETRAINED
from keras_zoo_core.saving import format_version


def new_model(arguments: Namespace, is_intensity: bool) -> Any:
    from keras_sal import SentimentClassifier, SentimentRegressor

    return (SentimentRegressor if is_intensity else SentimentClassifier)(
        arguments.preset,
        modalities=arguments.modalities,
        encoder=arguments.encoder,
        encoder_prefix=arguments.encoder_prefix,
        pretrained=not arguments.no_pretrained,
        word_vectors=arguments.word_vectors,
        fine_tune=arguments.fine_tune,
        random_state=arguments.seed,
        strategy=arguments.strategy,
        verbose=verbosity(arguments),
    )


def check_model(arguments: Namespace) -> None:
    """Refuse a wrong file before TensorFlow loads. A pretrained model's name is no Path."""
    if isinstance(arguments.model, Path):
        if not arguments.model.exists():
            raise FileNotFoundError(
                f"There is no model file at {arguments.model}. Check the path, or name a "
                f"pretrained model: {', '.join(PRETRAINED)}."
            )
        format_version(arguments.model, "sentiment model")
        why = "chooses between the two forms of a pretrained model. A model file has only one."
        refuse_options(arguments, ["intensity"], why)


def loaded_model(arguments: Namespace) -> Any:
    from keras_sal import SentimentRegressor, load_model

    if arguments.intensity:
        model = SentimentRegressor.load(arguments.model, arguments.encoder)
    else:
        model = load_model(
            arguments.model,
            arguments.encoder,
            word_vectors=arguments.word_vectors,
            fine_tune=arguments.fine_tune,
        )
    unused = [n for n in ("encoder", "word_vectors", "fine_tune") if getattr(model, n) is None]
    if model.preset != "accurate":
        unused.append("fine_tune")
    refuse_options(arguments, unused, "is of no use to this model. Leave it out.")
    return model
