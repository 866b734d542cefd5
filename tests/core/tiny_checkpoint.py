"""Writes a small random checkpoint, and computes its outputs in plain NumPy."""

import json
import re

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


def _linear(weights, x, name):
    return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def _norm(weights, x, name):
    x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-3)
    return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]


def _gelu(x):
    return x * (1 + erf(x / 2**0.5)) / 2


def _after_attention(weights, x, attended, name):
    x = x + _linear(weights, attended, f"{name}.attention.output.dense")
    x = _norm(weights, x, f"{name}.attention.output")
    inner = _gelu(_linear(weights, x, f"{name}.intermediate.dense"))
    return _norm(weights, x + _linear(weights, inner, f"{name}.output.dense"), f"{name}.output")


def reference_states(folder, text, layers=LAYERS):
    weights = load_file(folder / "model.safetensors")
    ids = [2, *(4 + WORDS.index(word) for word in text.split()[: MAX_LENGTH - 2]), 3]
    x = weights["embeddings.word_embeddings.weight"][ids]
    x = x + weights["embeddings.position_embeddings.weight"][: len(ids)]
    x = _norm(weights, x + weights["embeddings.token_type_embeddings.weight"][0], "embeddings")
    for name in (f"encoder.layer.{layer}" for layer in range(layers)):
        parts = (
            _linear(weights, x, f"{name}.attention.self.{p}") for p in ("query", "key", "value")
        )
        heads = zip(*(np.split(part, HEADS, 1) for part in parts), strict=True)
        attended = np.hstack([softmax(q @ k.T / q.shape[1] ** 0.5, 1) @ v for q, k, v in heads])
        x = _after_attention(weights, x, attended, name)
    return x


BUCKETS, READER_LENGTH = 8, 24


def write_reader(folder, width=WIDTH, labels=("contradiction", "entailment", "neutral")):
    """A DeBERTa-v3 classifier, whose offsets share buckets from 4 tokens on."""
    write_checkpoint(
        folder,
        width=width,
        model_type="deberta-v2",
        max_position_embeddings=READER_LENGTH,
        relative_attention=True,
        share_att_key=True,
        position_biased_input=False,
        norm_rel_ebd="layer_norm",
        max_relative_positions=-1,
        id2label=dict(enumerate(labels)),
    )
    weights = {
        "deberta." + re.sub("(query|key|value)", r"\1_proj", name): weight
        for name, weight in load_file(folder / "model.safetensors").items()
        if "position" not in name and "token_type" not in name
    }
    shapes = {
        "deberta.encoder.rel_embeddings.weight": (2 * BUCKETS, width),
        "deberta.encoder.LayerNorm.weight": (width,),
        "deberta.encoder.LayerNorm.bias": (width,),
        "pooler.dense.weight": (width, width),
        "pooler.dense.bias": (width,),
        "classifier.weight": (len(labels), width),
        "classifier.bias": (len(labels),),
    }
    rng = np.random.default_rng(1)
    weights |= {name: rng.normal(0, 0.5, shape).astype("float32") for name, shape in shapes.items()}
    for name, weight in weights.items():
        # As in a trained model, so that a token's states depend on the token more than on biases.
        weight *= 1 if weight.ndim == 2 else 0.1
        weight += name.endswith("LayerNorm.weight")
    save_file(weights, folder / "model.safetensors")
    return folder


def reference_reading(folder, text, statement):
    """The log-odds of the second label and the first state, by He et al.'s equation 4."""
    stored = load_file(folder / "model.safetensors")
    weights = {name.removeprefix("deberta."): weight for name, weight in stored.items()}
    first, second = ([4 + WORDS.index(word) for word in one.split()] for one in (text, statement))
    ids = [2, *first, 3, *second, 3]

    def bucket(distance, exact=BUCKETS // 2):
        if abs(distance) > exact:
            far = np.log(abs(distance) / exact) / np.log((READER_LENGTH - 1) / exact)
            distance = np.sign(distance) * (exact + int(np.ceil(far * (exact - 1))))
        return min(max(distance + BUCKETS, 0), 2 * BUCKETS - 1)

    places = [[bucket(i - j) for j in range(len(ids))] for i in range(len(ids))]
    relative = _norm(weights, weights["encoder.rel_embeddings.weight"], "encoder")[places]
    x = _norm(weights, weights["embeddings.word_embeddings.weight"][ids], "embeddings")
    for name in (f"encoder.layer.{layer}" for layer in range(LAYERS)):
        sources = (x, "query"), (x, "key"), (x, "value"), (relative, "query"), (relative, "key")
        parts = (_linear(weights, a, f"{name}.attention.self.{b}_proj") for a, b in sources)
        attended = []
        for q, k, v, rq, rk in zip(*(np.split(part, HEADS, -1) for part in parts), strict=True):
            logits = q @ k.T + np.einsum("id,ijd->ij", q, rk) + np.einsum("jd,ijd->ij", k, rq)
            attended.append(softmax(logits / (3 * q.shape[1]) ** 0.5, 1) @ v)
        x = _after_attention(weights, x, np.hstack(attended), name)
    odds = np.exp(_linear(weights, _gelu(_linear(weights, x[0], "pooler.dense")), "classifier"))
    return np.log(odds[1] / (odds[0] + odds[2])), x[0]
