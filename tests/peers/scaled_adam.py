#!/usr/bin/env python3
"""Holds headroom's ScaledAdam and Eden against icefall's. The status is 1 if they differ.

icefall's optimizer trains a small network, and headroom's gets the same gradients. Build the
target optimizer_steps first.
"""

import argparse
import importlib
import logging
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

STEPS = 320
STEPS_PER_EPOCH = 50
LIMIT = 1e-4
SETTINGS = [
    "optimizer.kind=scaled_adam",
    "schedule.kind=eden",
    "schedule.learning_rate=0.045",
    "schedule.warmup_steps=30",
    "schedule.decay_steps=150",
]

Tensors = dict[str, Any]


def starting_weights() -> Tensors:
    """Some are there to meet the limits on a tensor's size, and on a scalar."""
    return {
        "first": torch.randn(96, 40) * 0.1,
        "bias": torch.zeros(96),
        "gain": torch.randn(96) * 4,
        "second": torch.randn(10, 96) * 0.05,
        "scalar": torch.tensor(0.5),
        "offset": torch.tensor([9.99]),
    }


def loss_of(weights: Tensors, step: int) -> Any:
    """Every thirteenth batch is large enough to be clipped."""
    x = torch.randn(64, 40)
    hidden = torch.tanh(x @ weights["first"].T + weights["bias"]) * weights["gain"]
    logits = hidden @ weights["second"].T * weights["scalar"].exp()
    loss = torch.nn.functional.cross_entropy(logits, x[:, :10].argmax(1), reduction="sum")
    return (loss - weights["offset"].sum()) * (8 if step % 13 == 0 else 1)


def train(icefall: Any, start: Tensors) -> tuple[Tensors, Tensors]:
    """The gradients of each step and the weights after it, as the recipe's train.py makes them."""
    weights = {name: torch.nn.Parameter(value.clone()) for name, value in start.items()}
    optimizer = icefall.ScaledAdam(list(weights.items()), lr=0.045, clipping_scale=2.0)
    scheduler = icefall.Eden(optimizer, 150, 3.5, warmup_batches=30, warmup_start=0.1)
    gradients: Tensors = {}
    after: Tensors = {}
    for step in range(1, STEPS + 1):
        scheduler.step_epoch((step - 1) // STEPS_PER_EPOCH)
        loss_of(weights, step).backward()
        gradients |= {f"{step}/{name}": value.grad.clone() for name, value in weights.items()}
        scheduler.step_batch(step)
        optimizer.step()
        optimizer.zero_grad()
        after |= {f"{step}/{name}": value.detach().clone() for name, value in weights.items()}
    return gradients, after


def run_ours(program: Path, start: Tensors, gradients: Tensors, more: list[str]) -> Tensors:
    with tempfile.TemporaryDirectory() as folder:
        save_file(start, f"{folder}/start.safetensors")
        save_file(gradients, f"{folder}/gradients.safetensors")
        subprocess.run([str(program), folder, str(STEPS_PER_EPOCH), *SETTINGS, *more], check=True)
        return dict(load_file(f"{folder}/weights.safetensors"))


def difference(found: Tensors, expected: Tensors, start: Tensors, step: int) -> float:
    """The largest of any tensor, as a share of the furthest that one of its weights has moved."""
    errors = []
    for name, first in start.items():
        theirs = expected[f"{step}/{name}"].flatten()
        moved = (theirs - first.flatten()).abs().max()
        errors.append((found[f"{step}/{name}"] - theirs).abs().max() / moved)
    return float(torch.stack(errors).max())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("icefall", type=Path, help="a checkout of icefall")
    parser.add_argument("--build", type=Path, default=Path("build"))
    given = parser.parse_args()
    sys.path.insert(0, str(given.icefall / "egs/librispeech/ASR/zipformer"))
    logging.disable(logging.WARNING)
    torch.manual_seed(1)
    start = starting_weights()
    gradients, expected = train(importlib.import_module("optim"), start)
    program = given.build / "tests/optimizer_steps"

    found = run_ours(program, start, gradients, [])
    errors = {step: difference(found, expected, start, step) for step in (10, 120, STEPS)}
    for step, error in errors.items():
        print(f"after {step} steps the weights differ by {error:.1e} of how far they have moved")
    unclipped = run_ours(program, start, gradients, ["optimizer.clipping_scale=0"])
    control = difference(unclipped, expected, start, STEPS)
    print(f"without clipping they would differ by {control:.1e}")
    return 0 if all(error <= LIMIT for error in errors.values()) and control > LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
