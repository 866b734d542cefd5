"""Writes a small random checkpoint, and computes its outputs in plain NumPy."""

import json

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WORDS = [f"w{number}" for number in range(40)]
WIDTH, HEADS, LAYERS, MAX_LENGTH = 8, 2, 2, 12


def _block_shapes(width):
    return {
        "attention.self.query": (width, width),
        "attention.self.key": (width, width),
        "attention.self.value": (width, width),
        "attention.output.dense": (width, width),
        "intermediate.dense": (2 * width, width),
        "output.dense": (width, 2 * width),
        "attention.output.LayerNorm": (width,),
        "output.LayerNorm": (width,),
    }


def write_checkpoint(folder, seed=0, width=WIDTH, **overrides):
    folder.mkdir(parents=True, exist_ok=True)
    vocabulary = {word: i for i, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {
        "model_type": "bert",
        "vocab_size": len(vocabulary),
        "hidden_size": width,
        "intermediate_size": 2 * width,
        "num_attention_heads": HEADS,
        "num_hidden_layers": LAYERS,
        "max_position_embeddings": MAX_LENGTH,
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-3,
    }
    (folder / "config.json").write_text(json.dumps(config | overrides))
    shapes = {
        "embeddings.word_embeddings.weight": (len(vocabulary), width),
        "embeddings.position_embeddings.weight": (MAX_LENGTH, width),
        "embeddings.token_type_embeddings.weight": (2, width),
        "embeddings.LayerNorm.weight": (width,),
        "embeddings.LayerNorm.bias": (width,),
    }
    for layer in range(LAYERS):
        for name, shape in _block_shapes(width).items():
            shapes[f"encoder.layer.{layer}.{name}.weight"] = shape
            shapes[f"encoder.layer.{layer}.{name}.bias"] = shape[:1]
    rng = np.random.default_rng(seed)
    scale = 0.6 * (WIDTH / width) ** 0.5
    weights = {
        name: rng.normal(0, scale if len(shape) == 2 else 0.6, shape).astype("float32")
        for name, shape in shapes.items()
    }
    save_file(weights, folder / "model.safetensors")
    return folder


def write_json(folder, file, content):
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_text(json.dumps(content))


def write_modules(folder, **configs):
    """Add sentence-transformers modules, such as `Pooling={"pooling_mode": "cls"}`."""
    modules = [{"type": f"m.{kind}", "path": f"{n}_{kind}"} for n, kind in enumerate(configs, 1)]
    write_json(folder, "modules.json", modules)
    for module, config in zip(modules, configs.values(), strict=True):
        write_json(folder, f"{module['path']}/config.json", config)
    return folder


def reference_states(folder, text, layers=LAYERS):
    weights = load_file(folder / "model.safetensors")
    ids = [2, *(4 + WORDS.index(word) for word in text.split()[: MAX_LENGTH - 2]), 3]

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-3)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    x = weights["embeddings.word_embeddings.weight"][ids]
    x = x + weights["embeddings.position_embeddings.weight"][: len(ids)]
    x = norm(x + weights["embeddings.token_type_embeddings.weight"][0], "embeddings")
    for layer in range(layers):
        name = f"encoder.layer.{layer}"
        parts = (linear(x, f"{name}.attention.self.{part}") for part in ("query", "key", "value"))
        heads = zip(*(np.split(part, HEADS, 1) for part in parts), strict=True)
        attended = np.hstack([softmax(q @ k.T / q.shape[1] ** 0.5, 1) @ v for q, k, v in heads])
        x = norm(x + linear(attended, f"{name}.attention.output.dense"), f"{name}.attention.output")
        inner = linear(x, f"{name}.intermediate.dense")
        inner = inner * (1 + erf(inner / 2**0.5)) / 2
        x = norm(x + linear(inner, f"{name}.output.dense"), f"{name}.output")
    return x
