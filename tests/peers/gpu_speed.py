#!/usr/bin/env python3
"""Times the packaged peers on what `bench step` and `bench loss` time, and prints a line of JSON.

`step` is Transformers' ParakeetForTDT, with clipping and fused AdamW. `loss` is a plain joint
network and torchaudio's RNN-T loss. On a GPU both run under bf16 autocast.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchaudio
import yaml
from cpu_speed import encoder_config
from transformers import ParakeetForTDT, ParakeetTDTConfig

Json = dict[str, Any]
ON_GPU = torch.cuda.is_available()
WARM_UPS = 2
# headroom's, for the keys that a recipe leaves out.
ENCODER = {"conv_kernel": 9, "subsampling_factor": 8, "subsampling_channels": 256}
ENCODER |= {"biases": True, "scale_input": True}
TRANSDUCER = {"predictor_width": 640, "predictor_layers": 1}
DROPOUT = {"subsampling": 0.1, "encoder": 0.1, "attention": 0.1}


def autocast() -> Any:
    return torch.autocast("cuda", torch.bfloat16, enabled=ON_GPU)


def timed(work: Callable[[], object]) -> float:
    def now() -> float:
        if ON_GPU:
            torch.cuda.synchronize()
        return time.perf_counter()

    start = now()
    work()
    return now() - start


def time_step(given: argparse.Namespace) -> Json:
    recipe = yaml.safe_load(given.config.read_text())
    model_keys = recipe["model"]
    model_keys["encoder"] = ENCODER | model_keys["encoder"]
    model_keys["dropout"] = DROPOUT | model_keys.get("dropout", {})
    recipe["features"] = {"mel_bins": 80} | recipe.get("features", {})
    transducer = TRANSDUCER | model_keys.get("transducer", {})
    blank = recipe["tokenizer"].get("vocabulary", 32)
    config = ParakeetTDTConfig(
        encoder_config=encoder_config(recipe),
        vocab_size=blank + 1,
        blank_token_id=blank,
        pad_token_id=blank,
        decoder_hidden_size=transducer["predictor_width"],
        num_decoder_layers=transducer["predictor_layers"],
    )
    model = ParakeetForTDT(config).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)

    def speed() -> float:
        seconds = 14 + 2 * torch.rand(max(round(given.seconds / 15), 1))
        frames, tokens = (100 * seconds).long(), (4.5 * seconds).round().long()
        mask = torch.arange(int(frames.max())) < frames[:, None]
        features = torch.randn(*mask.shape, recipe["features"]["mel_bins"]) * mask[..., None]
        labels = torch.randint(blank, (len(seconds), int(tokens.max())))
        labels[torch.arange(labels.shape[1]) >= tokens[:, None]] = blank
        history = torch.nn.functional.pad(labels, (1, 0), value=blank)

        def step() -> None:
            with autocast():
                loss = model(features, mask, decoder_input_ids=history, labels=labels).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()

        return float(seconds.sum()) / timed(step)

    speeds = [speed() for _ in range(WARM_UPS + given.repeats)]
    return {"audio_seconds_per_second": statistics.median(speeds[WARM_UPS:])}


def time_loss(given: argparse.Namespace) -> Json:
    encoder = torch.randn(given.batch, given.frames, 1, given.hidden, requires_grad=True)
    predictor = torch.randn(given.batch, 1, given.tokens + 1, given.hidden, requires_grad=True)
    joint = torch.nn.Linear(given.hidden, given.vocab + 1)
    labels = torch.randint(given.vocab, (given.batch, given.tokens), dtype=torch.int32)
    ones = torch.ones(given.batch, dtype=torch.int32)
    # Its kernel indexes with 32 bits, and takes no bf16.
    at_once = max(2**31 // (given.frames * (given.tokens + 1) * (given.vocab + 1)), 1)

    def both_passes() -> None:
        for part in torch.arange(given.batch).split(at_once):
            with autocast():
                logits = joint(torch.relu(encoder[part] + predictor[part]))
            lengths = ones[part] * given.frames, ones[part] * given.tokens
            torchaudio.functional.rnnt_loss(logits.float(), labels[part], *lengths).backward()

    times = [timed(both_passes) for _ in range(WARM_UPS + given.repeats)]
    return {"milliseconds": 1000 * statistics.median(times[WARM_UPS:])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    kinds = parser.add_subparsers(required=True)
    step = kinds.add_parser("step")
    step.add_argument("config", type=Path)
    step.add_argument("--seconds", type=float, default=600)
    step.set_defaults(measure=time_step)
    loss = kinds.add_parser("loss")
    shape = {"batch": 32, "frames": 200, "tokens": 72, "hidden": 640, "vocab": 1024}
    for flag, default in shape.items():
        loss.add_argument(f"--{flag}", type=int, default=default)
    loss.set_defaults(measure=time_loss)
    given = parser.parse_args()

    torch.set_default_device("cuda" if ON_GPU else "cpu")
    try:
        figures = given.measure(given)
    except torch.OutOfMemoryError:
        figures = {"out_of_memory": True}
    if ON_GPU:
        figures |= {"device": torch.cuda.get_device_name()}
        figures |= {"peak_bytes": torch.cuda.max_memory_allocated()}
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
