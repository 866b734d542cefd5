"""Cuts a trained Keras model into a representation and a head."""

import keras

from keras_zoo_core.checks import require_choice


def _sequential(inputs: list[keras.KerasTensor], layers: list[keras.Layer]) -> keras.Model:
    entry = keras.Input(batch_shape=inputs[0].shape, dtype=inputs[0].dtype)
    return keras.Sequential([entry, *(layers or [keras.layers.Identity()])])


def _halves(model: keras.Model, layer: str | None) -> tuple[keras.Model, keras.Model]:
    if isinstance(model, keras.Sequential):
        cut = 0 if layer is None else model.layers.index(model.get_layer(layer)) + 1
        representation = _sequential(model.inputs, model.layers[:cut])
        return representation, _sequential(representation.outputs, model.layers[cut:])
    if layer is None:
        copies = keras.tree.map_structure(lambda t: keras.layers.Identity()(t), model.input)
        return keras.Model(model.input, copies), model
    output = model.get_layer(layer).output
    try:
        head = keras.Model(output, model.output)
    except ValueError as error:
        raise ValueError(
            f"Every path from input to output must pass through `layer`. Received: {layer!r}, "
            "which another branch goes around. Cut after the branches have merged."
        ) from error
    return keras.Model(model.input, output), head


def split_model(model: keras.Model, layer: str | None) -> tuple[keras.Model, keras.Model]:
    """Cut `model` after the layer with this name, or at its input for None.

    The head is a copy, so that training it leaves `model` as it was.
    """
    if not getattr(model, "inputs", None):
        raise ValueError(
            f"`model` must be a built Functional or Sequential model. Received: {model!r}. "
            "Pass the two halves of any other to SALModel(representation, head, trained=True)."
        )
    last = model.layers[-1]
    require_choice(layer, [None, *(x.name for x in model.layers if x is not last)], "layer")
    representation, head = _halves(model, layer)
    copy = keras.models.clone_model(head, recursive=True)
    copy.set_weights(head.get_weights())
    return representation, copy
