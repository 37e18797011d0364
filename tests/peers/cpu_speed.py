#!/usr/bin/env python3
"""Times headroom and PyTorch training the same CTC model on the same batches, on one core.

PyTorch runs Transformers' ParakeetForCTC with whichever attention and AdamW are fastest here. Its
features are made and padded before the clock starts; headroom's time includes loading them.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import soundfile
import torch
import yaml
from transformers import ParakeetCTCConfig, ParakeetEncoderConfig, ParakeetForCTC

Json = dict[str, Any]
WARM_UP_STEPS = 5  # Left out of both sides' times.
TRIAL_STEPS = 20  # For each way of running PyTorch.


@dataclass(frozen=True)
class Run:
    """What a headroom run did, and how long it took."""

    config: Json
    parameters: int
    batches: list[Json]
    audio_seconds: list[float]
    step_seconds: list[float]

    def speed(self, step_seconds: list[float]) -> float:
        """Audio seconds per second, had this run's steps taken these times."""
        return sum(self.audio_seconds[WARM_UP_STEPS:]) / sum(step_seconds[WARM_UP_STEPS:])


@dataclass(frozen=True)
class Batch:
    features: torch.Tensor  # [utterances, frames, mel bins], padded
    mask: torch.Tensor  # [utterances, frames], true where a frame is real
    labels: torch.Tensor  # [utterances, tokens], padded with the blank


def read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def with_equal_lengths(manifest: Path, seconds: float, folder: Path) -> Path:
    """Gives each clip this length, and leaves out those whose file ends before that."""
    lines = []
    for entry in read_lines(manifest):
        audio = (manifest.parent / entry["audio_filepath"]).resolve()
        if entry.get("offset", 0) + seconds <= soundfile.info(audio).duration:
            lines.append(json.dumps(entry | {"audio_filepath": str(audio), "duration": seconds}))
    if not lines:
        sys.exit(f"no file of {manifest} has {seconds} s of audio; give --equal less")
    result = folder / "equal.jsonl"
    result.write_text("\n".join(lines) + "\n")
    return result


def run_headroom(arguments: argparse.Namespace) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        manifest = Path(arguments.manifest)
        if arguments.equal:
            manifest = with_equal_lengths(manifest, arguments.equal, Path(scratch))
        command = [arguments.program, "train", arguments.config, *arguments.overrides]
        command += [f"data.train={manifest}", f"train.steps={arguments.steps}"]
        command += ["device=cpu", "train.threads=1", "log.batches=true", "--out", folder]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(f"{result.stderr}headroom ended with status {result.returncode}")
        metrics = read_lines(folder / "metrics.jsonl")
        checkpoint = next(folder.glob("checkpoints/step-*/checkpoint.json"))
        return Run(
            config=yaml.safe_load((folder / "config.yaml").read_text()),
            parameters=json.loads(checkpoint.read_text())["parameters"],
            batches=read_lines(folder / "batches.jsonl"),
            audio_seconds=[step["audio_seconds"] for step in metrics],
            step_seconds=[step["step_seconds"] for step in metrics],
        )


def encoder_config(config: Json) -> Any:
    encoder, dropout = config["model"]["encoder"], config["model"]["dropout"]
    return ParakeetEncoderConfig(
        num_mel_bins=config["features"]["mel_bins"],
        hidden_size=encoder["width"],
        num_hidden_layers=encoder["blocks"],
        num_attention_heads=encoder["heads"],
        intermediate_size=encoder["feed_forward"],
        conv_kernel_size=encoder["conv_kernel"],
        subsampling_factor=encoder["subsampling_factor"],
        subsampling_conv_channels=encoder["subsampling_channels"],
        attention_bias=encoder["biases"],
        convolution_bias=encoder["biases"],
        scale_input=encoder["scale_input"],
        # Transformers has no dropout on the residual branches, so it does a little less work.
        dropout=float(dropout["subsampling"]),
        activation_dropout=float(dropout["encoder"]),
        attention_dropout=float(dropout["attention"]),
        layerdrop=0.0,
    )


def make_model(config: Json, attention: str) -> Any:
    blank = config["model"]["vocabulary"]
    model_config = ParakeetCTCConfig(
        encoder_config=encoder_config(config),
        vocab_size=blank + 1,
        pad_token_id=blank,
        attn_implementation=attention,
    )
    return ParakeetForCTC(model_config).train()


def make_batch(config: Json, utterances: list[Json]) -> Batch:
    """The features are random: only their shapes bear on the time."""
    frames = torch.tensor([utterance["frames"] for utterance in utterances])
    mask = torch.arange(int(frames.max())) < frames[:, None]
    features = torch.randn(*mask.shape, config["features"]["mel_bins"]) * mask[..., None]
    labels = torch.nn.utils.rnn.pad_sequence(
        [torch.tensor(utterance["tokens"], dtype=torch.long) for utterance in utterances],
        batch_first=True,
        padding_value=config["model"]["vocabulary"],
    )
    return Batch(features, mask, labels)


def random_spans(sizes: torch.Tensor, widest: torch.Tensor, count: int, axis: int) -> torch.Tensor:
    """[utterances, axis]: true inside `count` random spans within each utterance's size."""
    widths = (torch.rand(len(sizes), count) * (widest[:, None] + 1)).floor()
    starts = (torch.rand(len(sizes), count) * (sizes[:, None] - widths + 1)).floor()
    offsets = torch.arange(axis) - starts[..., None]
    return ((offsets >= 0) & (offsets < widths[..., None])).any(dim=1)


def spec_augment(batch: Batch, augment: Json) -> torch.Tensor:
    utterances, longest, bins = batch.features.shape
    frames, ones = batch.mask.sum(dim=1), torch.ones(utterances)
    in_time = random_spans(frames, frames * augment["time_share"], augment["time_masks"], longest)
    in_frequency = random_spans(
        ones * bins, ones * augment["frequency_width"], augment["frequency_masks"], bins
    )
    return batch.features.masked_fill(in_time[:, :, None] | in_frequency[:, None, :], 0.0)


def run_pytorch(run: Run, attention: str, adamw: str, steps: int | None = None) -> list[float]:
    """Returns each step's seconds."""
    torch.manual_seed(0)
    model = make_model(run.config, attention)
    parameters = list(model.parameters())
    count = sum(parameter.numel() for parameter in parameters)
    if count != run.parameters:
        sys.exit(f"{count} parameters in PyTorch, {run.parameters} in headroom: use a CTC config")
    optimizer = torch.optim.AdamW(parameters, lr=1e-4, **{adamw: True})

    times = []
    for step in run.batches[:steps]:
        batch = make_batch(run.config, step["utterances"])
        start = time.perf_counter()
        features = spec_augment(batch, run.config["augment"])
        loss = model(input_features=features, attention_mask=batch.mask, labels=batch.labels).loss
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        times.append(time.perf_counter() - start)
        if not norm.isfinite():
            sys.exit(f"PyTorch's gradient is not finite with {attention} attention")
    return times


def fastest_way(run: Run) -> tuple[str, str]:
    ways = itertools.product(["sdpa", "eager"], ["fused", "foreach"])
    return min(ways, key=lambda way: sum(run_pytorch(run, *way, TRIAL_STEPS)[WARM_UP_STEPS:]))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="a CTC config, such as configs/tiny-ctc.yaml")
    parser.add_argument("manifest")
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--program", default="build/headroom")
    parser.add_argument("--equal", type=float, metavar="SECONDS", help="one length for all clips")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--core", type=int, default=max(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    if arguments.steps <= WARM_UP_STEPS or arguments.rounds < 1:
        parser.error(f"give more than {WARM_UP_STEPS} steps and at least one round")
    if not os.access(arguments.program, os.X_OK):
        parser.error(f"there is no {arguments.program}; run launch/build, or give --program")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    os.sched_setaffinity(0, {arguments.core})  # headroom inherits it.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)

    way = None
    ours, theirs = [], []
    for number in range(1, arguments.rounds + 1):
        run = run_headroom(arguments)
        if way is None:
            way = fastest_way(run)
            print(f"{run.parameters:,} parameters, {arguments.steps} steps, core {arguments.core}")
            print(f"PyTorch {torch.__version__}, {way[0]} attention, {way[1]} AdamW")
        ours.append(run.speed(run.step_seconds))
        theirs.append(run.speed(run_pytorch(run, *way)))
        print(f"round {number}: headroom {ours[-1]:.1f}, PyTorch {theirs[-1]:.1f}", flush=True)

    headroom, pytorch = statistics.median(ours), statistics.median(theirs)
    print(f"median audio seconds per second: headroom {headroom:.1f}, PyTorch {pytorch:.1f}")
    print(f"ratio: {headroom / pytorch:.2f}")


if __name__ == "__main__":
    main()
