"""Cuts a trained Keras model into a representation and a head."""

from collections.abc import Sequence
from typing import Any

import keras
from keras.tree import flatten

from keras_zoo_core.checks import require_choice


class _Walk:
    """Goes through a model's graph once, and sorts its tensors into before and after the cut."""

    def __init__(self, model: keras.Model, names: Sequence[str]) -> None:
        self.names = names
        # Tensors from before the cut, or from other branches, that a layer after it takes.
        self.joining: dict[int, tuple[str, keras.KerasTensor]] = {}
        self.after: set[int] = set()
        self.inputs = keras.tree.map_structure(
            lambda t: keras.Input(batch_shape=t.shape, dtype=t.dtype, name=t.name), model.input
        )
        self.sources = {id(tensor): {id(tensor)} for tensor in flatten(self.inputs)}
        self.makers = {id(tensor): tensor.name for tensor in flatten(self.inputs)}
        self.cut = {id(t): (t.name, t) for t in flatten(self.inputs) if t.name in names}
        self.copy = keras.models.clone_model(
            model, self.inputs, clone_function=lambda layer: layer, call_function=self._visit
        )

    def _visit(self, layer: Any, *arguments: Any, **options: Any) -> Any:
        outputs = layer(*arguments, **options)
        taken = [t for t in flatten((arguments, options)) if isinstance(t, keras.KerasTensor)]
        is_after = any(id(t) in self.cut or id(t) in self.after for t in taken)
        if is_after and layer.name in self.names:
            raise ValueError(
                f"The layers to cut must lie on different branches. Received: {layer.name!r}, "
                "which comes after another of them. Leave one out."
            )
        for tensor in taken:
            if id(tensor) in self.cut and len(taken) == 1 and _reads_exact_values(layer, tensor):
                raise ValueError(
                    f"Cannot cut at {self.cut[id(tensor)][0]!r}: noise would spoil the exact "
                    f"values that {layer.name!r} reads. Cut at that layer or after it."
                )
            if is_after and id(tensor) not in self.cut and id(tensor) not in self.after:
                self.joining[id(tensor)] = self.makers[id(tensor)], tensor
        for tensor in flatten(outputs):
            self.sources[id(tensor)] = set().union(*(self.sources[id(t)] for t in taken))
            self.makers[id(tensor)] = layer.name
            if is_after:
                self.after.add(id(tensor))
            elif layer.name in self.names:
                self.cut[id(tensor)] = layer.name, tensor
        return outputs

    def require_workable(self) -> None:
        for name, tensor in self.cut.values():
            if not keras.backend.is_float_dtype(tensor.dtype) or None in tensor.shape[1:][-1:]:
                raise ValueError(
                    f"Cannot cut at {name!r}: SAL needs floats of a known width. Received: "
                    f"{tensor.dtype} of shape {tensor.shape}. Cut at a later layer."
                )
        sources = set().union(*(self.sources[key] for key in self.cut))
        for key, (name, tensor) in self.joining.items():
            if self.sources[key] & sources and keras.backend.is_float_dtype(tensor.dtype):
                raise ValueError(
                    f"Every path from an input must pass through `layer`. Received: {self.names}, "
                    f"which {name!r} goes around. Cut there too, or after the branches have merged."
                )


def _reads_exact_values(layer: Any, tensor: keras.KerasTensor) -> bool:
    """Whether the layer looks up token numbers, or finds padding by its value."""
    inner = [x for x in getattr(layer, "layers", ()) if not isinstance(x, keras.layers.InputLayer)]
    if inner or not isinstance(layer, keras.Layer):
        return bool(inner) and _reads_exact_values(inner[0], tensor)
    masks = flatten(layer.compute_mask(tensor, None))
    return isinstance(layer, keras.layers.Embedding) or any(mask is not None for mask in masks)


def split_model(
    model: keras.Model, layer: str | Sequence[str] | None
) -> tuple[keras.Model, keras.Model, list[int] | None]:
    """Cut `model` after the layers with these names, or at its inputs for None.

    The head is a copy of all that comes after them, so that training it leaves `model` as it was.
    The representation gives their outputs first, and then whatever else the head takes. If there is
    such a thing, the positions of the former are returned too.
    """
    if not getattr(model, "inputs", None):
        raise ValueError(
            f"`model` must be a built Functional or Sequential model. Received: {model!r}. "
            "Pass the two halves of any other to SALModel(representation, head, trained=True)."
        )
    if isinstance(model, keras.Sequential):
        model = keras.Model(*(_one_or_list(tensors) for tensors in (model.inputs, model.outputs)))
    inputs = [tensor.name for tensor in model.inputs]
    names = inputs if layer is None else [layer] if isinstance(layer, str) else list(layer)
    inner = [x.name for x in model.layers if not isinstance(x, keras.layers.InputLayer)]
    for name in names or [layer]:
        require_choice(name, [None, *inputs, *inner], "layer")
    walk = _Walk(model, names)
    walk.require_workable()
    cut = [t for _, t in sorted(walk.cut.values(), key=lambda pair: names.index(pair[0]))]
    others = {key: tensor for key, (_, tensor) in walk.joining.items()}

    def in_head(output: keras.KerasTensor) -> keras.KerasTensor:
        if id(output) in walk.after:
            return output
        if id(output) not in walk.cut:
            others[id(output)] = output
        return keras.layers.Identity(name=walk.makers[id(output)], dtype=output.dtype)(output)

    outputs = keras.tree.map_structure(in_head, walk.copy.output)
    given = _one_or_list([*cut, *others.values()])
    head = keras.Model(given, outputs, name="head")
    if not head.trainable_weights:
        raise ValueError(
            f"`layer` must leave trainable weights after the cut. Received: {layer!r}. Cut earlier."
        )
    copy = keras.models.clone_model(head, recursive=True)
    copy.set_weights(head.get_weights())
    representation = keras.Model(walk.inputs, given, name="representation")
    return representation, copy, list(range(len(cut))) if others else None


def _one_or_list(tensors: list[keras.KerasTensor]) -> Any:
    return tensors[0] if len(tensors) == 1 else tensors
