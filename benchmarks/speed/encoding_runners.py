"""One runner of a text encoder, timed in its own process and interpreter.

`benchmarks.speed.encoding` starts this file as a script, so it imports nothing of the project
that the runner does not need. Every runner tokenises, encodes and pools.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Encode = Callable[[list[str]], np.ndarray]
Forward = Callable[[np.ndarray, np.ndarray], np.ndarray]

THREADS = int(os.environ.get("OMP_NUM_THREADS") or len(os.sched_getaffinity(0)))
_TOKENS_PER_BATCH = 1024


def ours(model: str, exports: Path) -> Encode:
    from keras_zoo_core.encoders import load_encoder

    return load_encoder(model, precision="fast").encode


def float32(model: str, exports: Path) -> Encode:
    from keras_zoo_core.encoders import load_encoder

    return load_encoder(model).encode


def worker(model: str, exports: Path) -> Encode:
    """One of the workers that TF_CONFIG names."""
    from keras_zoo_core.encoders import share_encoding
    from keras_zoo_core.training import resolve_strategy

    strategy = resolve_strategy("multi_worker")
    return share_encoding(strategy)(ours(model, exports))


def _fastest_floats() -> str:
    """Without the processor's help, bfloat16 is far slower than float32."""
    import torch

    return "bfloat16" if torch.cpu.get_capabilities().get("avx512_bf16") else "float32"


def sentence_transformers(model: str, exports: Path) -> Encode:
    from sentence_transformers import SentenceTransformer

    loaded = SentenceTransformer(model, device="cpu", model_kwargs={"dtype": _fastest_floats()})
    return lambda texts: loaded.encode(texts, convert_to_tensor=True).float().numpy()


def zero_shot(model: str, exports: Path) -> Encode:
    """transformers' pipeline. The first text is the statement, and gets no score."""
    from transformers import pipeline

    classify = pipeline("zero-shot-classification", model, dtype=_fastest_floats(), device="cpu")

    def scores(texts: list[str]) -> np.ndarray:
        statement, *texts = texts
        order = np.argsort([len(text) for text in texts])
        options = {"hypothesis_template": "{}", "multi_label": True, "batch_size": 16}
        results = classify([texts[row] for row in order], [statement], **options)
        return np.array([result["scores"][0] for result in results])[np.argsort(order)]

    return scores


def our_reader(model: str, exports: Path) -> Encode:
    from keras_zoo_core.encoders import load_reader

    return lambda texts: load_reader(model).read(texts[1:], texts[0])[0]


def _batches(texts: list[str], tokenizer: Any) -> Any:
    """Texts of similar length together, as (row numbers, ids, mask)."""
    ids = [encoding.ids for encoding in tokenizer.encode_batch_fast([t.strip() for t in texts])]
    order = np.argsort([-len(one) for one in ids])
    while len(order):
        longest = len(ids[order[0]])
        rows, order = np.split(order, [max(1, _TOKENS_PER_BATCH // longest)])
        mask = np.arange(longest) < np.array([[len(ids[row])] for row in rows])
        padded = np.ones(mask.shape, np.int64)
        padded[mask] = np.concatenate([ids[row] for row in rows])
        yield rows, padded, mask.astype(np.int64)


def _tokenizer(model: str) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{model}/tokenizer.json")
    tokenizer.no_padding()
    settings = json.loads(Path(model, "sentence_bert_config.json").read_bytes())
    tokenizer.enable_truncation(settings["max_seq_length"])
    return tokenizer


def _pooled(model: str, forward: Forward) -> Encode:
    tokenizer = _tokenizer(model)
    pooling = json.loads(Path(model, "1_Pooling/config.json").read_bytes())

    def encode(texts: list[str]) -> np.ndarray:
        vectors = np.empty((len(texts), pooling["word_embedding_dimension"]), np.float32)
        for rows, ids, mask in _batches(texts, tokenizer):
            states = forward(ids, mask)
            if pooling["pooling_mode_cls_token"]:
                vectors[rows] = states[:, 0]
            else:
                shares = (mask / mask.sum(1, keepdims=True)).astype(np.float32)
                vectors[rows] = (shares[:, None] @ states)[:, 0]
        return vectors

    return encode


def ctranslate2(model: str, exports: Path) -> Encode:
    import ctranslate2

    folder = exports / "ctranslate2"
    if not folder.exists():
        ctranslate2.converters.TransformersConverter(model).convert(folder, quantization="int8")
    encoder = ctranslate2.Encoder(str(folder), compute_type="int8", intra_threads=THREADS)

    def forward(ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
        unpadded = [row[:length].tolist() for row, length in zip(ids, mask.sum(1), strict=True)]
        return np.asarray(encoder.forward_batch(unpadded).last_hidden_state)

    return _pooled(model, forward)


def _exported(model: str, exports: Path) -> tuple[Path, np.ndarray]:
    """The network in ONNX, and its token table. Kept apart, they export in far less memory."""
    graph, table = exports / "float32.onnx", exports / "table.npy"
    if not table.exists():
        import torch
        from transformers import AutoModel

        network = AutoModel.from_pretrained(
            model, dtype=torch.float32, attn_implementation="eager", add_pooling_layer=False
        )

        class Blocks(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.network = network

            def forward(self, rows: Any, mask: Any) -> Any:
                return self.network(inputs_embeds=rows, attention_mask=mask).last_hidden_state

        rows = network.get_input_embeddings().weight.detach()
        network.set_input_embeddings(torch.nn.Embedding(1, 1))
        mask = torch.tensor([[1] * 8, [1] * 5 + [0] * 3])
        torch.onnx.export(
            Blocks().eval(),
            (rows[:16].reshape(2, 8, -1).clone(), mask),
            graph,
            input_names=["rows", "mask"],
            dynamic_axes=dict.fromkeys(["rows", "mask"], {0: "texts", 1: "tokens"}),
            opset_version=17,
            dynamo=False,
        )
        np.save(table, rows.numpy())
    return graph, np.load(table, mmap_mode="r")


def onnxruntime(model: str, exports: Path) -> Encode:
    import onnxruntime

    graph, table = _exported(model, exports)
    quantised = exports / "int8.onnx"
    if not quantised.exists():
        from onnxruntime.quantization import quantize_dynamic
        from onnxruntime.transformers.optimizer import optimize_model

        fused = exports / "fused.onnx"
        optimize_model(str(graph), "bert", opt_level=0).save_model_to_file(str(fused))
        options = {"DefaultTensorType": 1}  # float32, where fused operations hide the type
        quantize_dynamic(fused, quantised, per_channel=True, extra_options=options)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(quantised, settings)
    kind = np.int32 if "int32" in session.get_inputs()[1].type else np.int64
    return _pooled(
        model,
        lambda ids, mask: session.run(None, {"rows": table[ids], "mask": mask.astype(kind)})[0],
    )


def openvino(model: str, exports: Path) -> Encode:
    """Quantised with NNCF, as sentence-transformers' own export does."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # sends no usage reports
    import openvino

    graph, table = _exported(model, exports)
    quantised = exports / "int8.xml"
    core = openvino.Core()
    if not quantised.exists():
        import nncf

        texts = json.loads((exports.parent / "calibration.json").read_bytes())
        batches = _batches(texts, _tokenizer(model))
        samples = [{"rows": table[ids], "mask": mask} for _, ids, mask in batches]
        network = nncf.quantize(
            core.read_model(graph),
            nncf.Dataset(samples),
            subset_size=len(samples),
            model_type=nncf.ModelType.TRANSFORMER,
        )
        openvino.save_model(network, quantised, compress_to_fp16=False)
    compiled = core.compile_model(quantised, "CPU", {"INFERENCE_NUM_THREADS": THREADS})
    return _pooled(model, lambda ids, mask: compiled({"rows": table[ids], "mask": mask})[0])


def main(runner: str, jobs: str, output: str) -> None:
    """`jobs` is a JSON file: for each model, its name, its exports folder and its texts."""
    results: dict[str, Any] = {}
    for model, exports, job in json.loads(Path(jobs).read_bytes()):
        encode = globals()[runner](model, Path(exports))
        for name, (warm_up, texts) in job.items():
            encode(warm_up)
            wall, cpu = time.perf_counter(), time.process_time()
            results[f"{name} vectors"] = encode(texts)
            results[f"{name} wall"] = time.perf_counter() - wall
            results[f"{name} cpu"] = time.process_time() - cpu
    np.savez(output, **results)


if __name__ == "__main__":
    sys.path.pop(0)  # This folder's modules would hide libraries of the same name.
    main(*sys.argv[1:])
