"""Trains MultiVae's models for `benchmarks.digits`, in an interpreter that has MultiVae.

It reads the rows and settings from the file that it is given, and writes each model's training
time and weights beside it. The weights come from a plain loop over tensors with a fused Adam, which
is the fastest way to train these models. MultiVae's own trainer is timed too.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from multivae import models
from multivae.data import MultimodalBaseDataset
from multivae.models.base import BaseDecoder, BaseEncoder, ModelOutput
from multivae.trainers import BaseTrainer, BaseTrainerConfig

WIDTHS = {"image": 64, "label": 10}
# One draw from Gaussian experts under a fixed prior, as in ours.
MIXTURE = {
    "K": 1,
    "prior_and_posterior_dist": "normal",
    "learn_prior": False,
    "loss": "iwae_looser",
}
MODELS: dict[str, tuple] = {
    "product_of_experts": (models.MVAE, models.MVAEConfig, {}),
    "mixture_of_experts": (models.MMVAE, models.MMVAEConfig, MIXTURE),
    "mixture_of_products_of_experts": (models.MoPoE, models.MoPoEConfig, {}),
}


def two_layers(inputs: int, hidden: int, outputs: int) -> torch.nn.Module:
    layers = torch.nn.Linear(inputs, hidden), torch.nn.ReLU(), torch.nn.Linear(hidden, outputs)
    return torch.nn.Sequential(*layers)


class Encoder(BaseEncoder):
    def __init__(self, width: int, hidden: int, latent: int) -> None:
        super().__init__()
        self.layers = two_layers(width, hidden, 2 * latent)

    def forward(self, x: torch.Tensor) -> ModelOutput:
        mean, log_variance = self.layers(x).chunk(2, dim=-1)
        return ModelOutput(embedding=mean, log_covariance=log_variance)


class Decoder(BaseDecoder):
    def __init__(self, width: int, hidden: int, latent: int) -> None:
        super().__init__()
        self.layers = two_layers(latent, hidden, width)

    def forward(self, code: torch.Tensor) -> ModelOutput:
        return ModelOutput(reconstruction=self.layers(code))


def new_model(task: dict, fusion: str, seed: int) -> torch.nn.Module:
    torch.manual_seed(seed)
    kind, config, settings = MODELS[fusion]
    hidden, latent = int(task["hidden"]), int(task["latent"])
    encoders, decoders = (
        {name: part(width, hidden, latent) for name, width in WIDTHS.items()}
        for part in (Encoder, Decoder)
    )
    description = config(
        n_modalities=2,
        latent_dim=latent,
        input_dims={name: (width,) for name, width in WIDTHS.items()},
        decoders_dist={"image": "bernoulli", "label": "categorical"},
        uses_likelihood_rescaling=True,
        rescale_factors={"image": 1, "label": WIDTHS["image"]},
        **settings,
    )
    return kind(description, encoders, decoders)


def seconds_in_own_trainer(task: dict, fusion: str, folder: Path) -> float:
    start = time.perf_counter()
    settings = BaseTrainerConfig(
        output_dir=str(folder),
        per_device_train_batch_size=int(task["batch_size"]),
        num_epochs=int(task["epochs"]),
        learning_rate=1e-3,
    )
    rows = {name: torch.tensor(task[name], dtype=torch.float32) for name in WIDTHS}
    model = new_model(task, fusion, 0)
    BaseTrainer(model, MultimodalBaseDataset(rows), training_config=settings).train()
    return time.perf_counter() - start


def trained(task: dict, fusion: str, seed: int, epochs: int) -> list[np.ndarray]:
    """The weights of the encoders and then the decoders, in Keras's layout."""
    model, batch_size = new_model(task, fusion, seed), int(task["batch_size"])
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    rows = {name: torch.tensor(task[name], dtype=torch.float32) for name in WIDTHS}
    for epoch in range(1, epochs + 1):
        batches = torch.randperm(len(rows["image"])).split(batch_size)
        for number, chosen in enumerate(batches):
            batch = MultimodalBaseDataset({name: values[chosen] for name, values in rows.items()})
            optimizer.zero_grad()
            model(batch, epoch=epoch, batch_ratio=number / len(batches)).loss.backward()
            optimizer.step()
    parts = [*model.encoders.values(), *model.decoders.values()]
    return [weight.detach().numpy().T for part in parts for weight in part.parameters()]


if __name__ == "__main__":
    # Grey pixels are not Bernoulli draws, and the checks cost time.
    torch.distributions.Distribution.set_default_validate_args(False)
    path = Path(sys.argv[1])
    task = dict(np.load(path))
    for fusion in MODELS:
        trained(task, fusion, 0, epochs=1)  # PyTorch imports more at its first step
        in_trainer = seconds_in_own_trainer(task, fusion, path.parent)
        for seed in task["seeds"]:
            start = time.perf_counter()
            weights = trained(task, fusion, int(seed), int(task["epochs"]))
            seconds = time.perf_counter() - start
            np.savez(
                path.with_name(f"{fusion}-{seed}.npz"), *weights, seconds=[seconds, in_trainer]
            )
