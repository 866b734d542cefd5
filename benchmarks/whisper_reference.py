"""transformers' Whisper encoder, for comparison. It needs none of this project's dependencies.

This is no benchmark of its own: `benchmarks.media.in_transformers` runs it in the peers' Python.
"""

import argparse
import time

import numpy as np
import torch
from transformers import WhisperFeatureExtractor, WhisperModel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "sounds", "states"):
        parser.add_argument(name)
    parser.add_argument("--own-length", action="store_true", help="cut the position table")
    parser.add_argument("--depth", type=int, help="leave out the later blocks")
    given = parser.parse_args()
    encoder = WhisperModel.from_pretrained(given.model, dtype=torch.float32).encoder.eval()
    encoder.layers = encoder.layers[: given.depth]
    to_mel, positions = WhisperFeatureExtractor(), encoder.embed_positions.weight.data

    @torch.inference_mode()
    def states(sound: np.ndarray) -> np.ndarray:
        """The states before each block, and the output."""
        padding = "longest" if given.own_length else "max_length"
        mel = to_mel(sound, sampling_rate=16_000, padding=padding, return_tensors="pt")
        frames = encoder.config.max_source_positions = mel.input_features.shape[-1] // 2
        encoder.embed_positions = torch.nn.Embedding.from_pretrained(positions[:frames])
        outputs = encoder(mel.input_features[..., : 2 * frames], output_hidden_states=True)
        return torch.cat(outputs.hidden_states).numpy()

    sounds = list(np.load(given.sounds).values())
    first = states(sounds[0])
    start = time.perf_counter()
    for sound in sounds[1:]:
        states(sound)
    np.savez(given.states, first=first, seconds=time.perf_counter() - start)


if __name__ == "__main__":
    main()
