"""Cuts a trained Keras model into a representation and a head."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras.tree import flatten

from keras_zoo_core.checks import require_choice
from keras_zoo_core.tensors import Nest


class _Halves(NamedTuple):
    """The first `cuts` outputs of `before` are the cut, and `after` takes all its outputs."""

    before: keras.Model
    after: keras.Model
    cuts: int


class _Walk:
    """Goes through a model's graph once, and sorts its tensors into before and after the cut."""

    def __init__(self, model: keras.Model, names: Sequence[str]) -> None:
        self.names = names
        # Tensors from before the cut, or from other branches, that a layer after it takes.
        self.joining: dict[int, tuple[str, keras.KerasTensor]] = {}
        self.after: set[int] = set()
        self.nested: dict[str, _Halves] = {}
        self.inputs = keras.tree.map_structure(
            lambda t: keras.Input(batch_shape=t.shape, dtype=t.dtype, name=t.name), model.input
        )
        self.sources = {id(tensor): {id(tensor)} for tensor in flatten(self.inputs)}
        self.makers = {id(tensor): tensor.name for tensor in flatten(self.inputs)}
        self.cut = {id(t): (t.name, t) for t in flatten(self.inputs) if t.name in names}
        self.copy = keras.models.clone_model(
            model, self.inputs, clone_function=lambda layer: layer, call_function=self._visit
        )

    def _visit(self, layer: keras.Layer, *arguments: Nest, **options: Any) -> Nest:
        prefix = f"{layer.name}/"
        inner = [name.removeprefix(prefix) for name in self.names if name.startswith(prefix)]
        if not inner:
            return self._apply(layer, layer.name, arguments, options)
        if layer.name not in self.nested:
            self.nested[layer.name] = _halves(layer, inner, f"{layer.name}_before_cut", layer.name)
        before, after, cuts = self.nested[layer.name]
        middle = self._apply(before, prefix + inner[0], arguments, options)
        for tensor in flatten(middle)[cuts:]:  # the nested model's other branches
            del self.cut[id(tensor)]
            self.sources[id(tensor)] = set()
        options.pop("mask", None)
        return self._apply(after, layer.name, (middle,), options)

    def _apply(
        self, layer: keras.Layer, name: str, arguments: tuple[Nest, ...], options: dict[str, Nest]
    ) -> Nest:
        outputs = layer(*arguments, **options)
        taken = [t for t in flatten((arguments, options)) if isinstance(t, keras.KerasTensor)]
        is_after = any(id(t) in self.cut or id(t) in self.after for t in taken)
        if is_after and name in self.names:
            raise ValueError(
                f"The layers to cut must lie on different branches. Received: {name!r}, "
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
            elif name in self.names:
                self.cut[id(tensor)] = name, tensor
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


def _reads_exact_values(layer: keras.Operation, tensor: keras.KerasTensor) -> bool:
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
    names = [layer] if isinstance(layer, str) else layer
    representation, head, cuts = _halves(model, names, "representation", "head")
    if not head.trainable_weights:
        raise ValueError(
            f"`layer` must leave trainable weights after the cut. Received: {layer!r}. Cut earlier."
        )
    copy = keras.models.clone_model(head, recursive=True)
    copy.set_weights(head.get_weights())
    return representation, copy, list(range(cuts)) if cuts < len(head.inputs) else None


def _halves(model: keras.Layer, names: Sequence[str] | None, before: str, after: str) -> _Halves:
    if not getattr(model, "inputs", None):
        raise ValueError(
            f"`model` must be a built Functional or Sequential model. Received: {model!r}. "
            "Pass the two halves of any other to SALModel(representation, head, trained=True)."
        )
    # A plain graph that is not compiled, since cloning cannot copy the user's own losses.
    if isinstance(model, keras.Sequential):
        model = keras.Model(*(_one_or_list(tensors) for tensors in (model.inputs, model.outputs)))
    else:
        model = keras.Model(model.input, model.output)
    inputs = [tensor.name for tensor in model.inputs]
    names = inputs if names is None else list(names)
    inner = [x.name for x in model.layers if not isinstance(x, keras.layers.InputLayer)]
    for name in names or [""]:
        require_choice(name.partition("/")[0], [None, *inputs, *inner], "layer")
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
    # Made first, since Keras rewires an input that such a model takes beside inner tensors.
    second = keras.Model(given, outputs, name=after)
    return _Halves(keras.Model(walk.inputs, given, name=before), second, len(cut))


def _one_or_list(tensors: list[keras.KerasTensor]) -> Nest:
    return tensors[0] if len(tensors) == 1 else tensors
