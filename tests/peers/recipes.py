#!/usr/bin/env python3
"""Holds each large recipe against its toolkit's own files. The status is 1 if they differ.

A value may differ only where the recipe's opening comment names its key. icefall's values are those
that its train.py would run with, so this needs requirements-icefall.txt.
"""

import argparse
import importlib
import inspect
import itertools
import math
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import yaml

CONFIGS = Path(__file__).parents[2] / "configs"
# No other toolkit has these recipes.
NOT_LARGE = ("tiny-", "demo", "finetune", "wav2vec2-xxl", "whisper-")
# LibriSpeech's training set has 960.9 hours in 281,241 utterances.
MEAN_SECONDS = 960.9 * 3600 / 281_241
# A batch in utterances has no exact length in seconds, and a weight may be rounded.
TOLERANCES = {"batch.seconds": 0.01, "loss.ctc_weight": 1e-3, "average.start": 1e-3}

Values = dict[str, Any]


def flattened(tree: Values, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def read(path: Path) -> Values:
    return dict(flattened(yaml.safe_load(path.read_text())))


def defaults_of(program: Path) -> Values:
    page = subprocess.run([program, "keys"], check=True, capture_output=True, text=True).stdout
    rows = re.findall(r"^\| `([\w.]+)` \| (?:`(.*?)`)? \|", page, re.MULTILINE)
    return {key: yaml.safe_load(value) for key, value in rows}


def same(ours: Any, theirs: Any, tolerance: float) -> bool:
    if isinstance(theirs, list):  # One entry stands for all of Zipformer's stacks.
        return bool(ours == theirs or ours * len(theirs) == theirs)
    try:  # YAML takes 1e-3 for text.
        return math.isclose(float(ours), float(theirs), rel_tol=tolerance)
    except ValueError:
        return bool(ours == theirs)


def renamed(source: Values, prefix: str, names: dict[str, str]) -> Values:
    return {ours: source[prefix + theirs] for ours, theirs in names.items()}


def nemo_common(c: Values) -> Values:
    rate = c["model.sample_rate"]
    scheduler = {"CosineAnnealing": "cosine", "NoamAnnealing": "noam"}
    names = {
        "features.mel_bins": "preprocessor.features",
        "features.fft_size": "preprocessor.n_fft",
        "features.normalize": "preprocessor.normalize",
        "features.dither": "preprocessor.dither",
        "optimizer.kind": "optim.name",
        "optimizer.weight_decay": "optim.weight_decay",
        "schedule.learning_rate": "optim.lr",
        "schedule.min_learning_rate": "optim.sched.min_lr",
    }
    return renamed(c, "model.", names) | {
        "features.sample_rate": rate,
        "features.window": rate * c["model.preprocessor.window_size"],
        "features.hop": rate * c.get("model.preprocessor.window_stride", 0.01),
        "augment.frequency_masks": c.get("model.spec_augment.freq_masks", 0),
        "augment.time_masks": c.get("model.spec_augment.time_masks", 0),
        "augment.rect_masks": c.get("model.spec_augment.rect_masks", 0),
        "augment.trim_silence": c.get("model.train_ds.trim_silence", False),
        "loss.reduction": c.get("model.ctc_reduction", c.get("model.rnnt_reduction", "mean_batch")),
        "optimizer.beta1": c["model.optim.betas"][0],
        "optimizer.beta2": c["model.optim.betas"][1],
        "optimizer.clip_norm": c.get("trainer.gradient_clip_val", 0),
        "schedule.kind": scheduler[c["model.optim.sched.name"]],
        "schedule.warmup_steps": c["model.optim.sched.warmup_steps"] or 0,
        "train.epochs": c["trainer.max_epochs"],
        "average.kind": "ema" if c.get("exp_manager.ema.enable") else "none",
    }


def size_row(text: str, size: str) -> Values:
    """From the table in a file's opening comment."""
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
    names = next(row for row in rows if row[:1] == ["Model"])
    row = next(row for row in rows if row and row[0].startswith(size))
    found = {name: yaml.safe_load(cell) for name, cell in zip(names, row, strict=True)}
    fields = ("d_model", "n_heads", "n_layers", "conv_kernel_size", "xscaling")
    return {f"model.encoder.{name}": found[name] for name in fields} | {
        "model.optim.weight_decay": found["weight_decay"],
        "model.decoder.prednet.pred_rnn_layers": found["pred_rnn_layers"],
    }


def nemo_conformer(path: Path, size: str = "") -> Values:
    c = read(path) | (size_row(path.read_text(), size) if size else {})
    width, channels = c["model.encoder.d_model"], c["model.encoder.subsampling_conv_channels"]
    names = {
        "model.encoder.width": "encoder.d_model",
        "model.encoder.blocks": "encoder.n_layers",
        "model.encoder.heads": "encoder.n_heads",
        "model.encoder.conv_kernel": "encoder.conv_kernel_size",
        "model.encoder.subsampling": "encoder.subsampling",
        "model.encoder.subsampling_factor": "encoder.subsampling_factor",
        "model.encoder.scale_input": "encoder.xscaling",
        "model.dropout.subsampling": "encoder.dropout_pre_encoder",
        "model.dropout.encoder": "encoder.dropout",
        "model.dropout.attention": "encoder.dropout_att",
        "model.dropout.layer": "encoder.stochastic_depth_drop_prob",
        "augment.frequency_width": "spec_augment.freq_width",
        "augment.time_share": "spec_augment.time_width",
    }
    if "model.joint._target_" in c:
        names |= {
            "model.transducer.predictor_width": "model_defaults.pred_hidden",
            "model.transducer.predictor_layers": "decoder.prednet.pred_rnn_layers",
            "model.transducer.joint_width": "model_defaults.joint_hidden",
            "model.transducer.activation": "joint.jointnet.activation",
            "model.transducer.max_symbols": "decoding.greedy.max_symbols",
            "model.dropout.predictor": "decoder.prednet.dropout",
            "model.dropout.joint": "joint.jointnet.dropout",
        }
    return (
        nemo_common(c)
        | renamed(c, "model.", names)
        | {
            "model.encoder.feed_forward": width * c["model.encoder.ff_expansion_factor"],
            "model.encoder.subsampling_channels": width if channels < 0 else channels,
            "model.encoder.conv_norm": c["model.encoder.conv_norm_type"].removesuffix("_norm"),
            "model.encoder.biases": c.get("model.encoder.use_bias", True),
            "model.encoder.conv_biases": c.get("model.encoder.use_bias", True),
        }
    )


def stated(path: Path, pattern: str) -> str:
    """What a file gives only in a comment, or in the middle of its code."""
    found = re.search(pattern, path.read_text())
    if found is None:
        raise SystemExit(f"{path} no longer has: {pattern}")
    return found[1]


def nemo_batch(path: Path) -> Values:
    thousands = int(stated(path, r"global batch size of (\d+)K"))
    return {"batch.seconds": thousands * 1024 * MEAN_SECONDS}


def nemo_pieces(path: Path) -> Values:
    return {
        "tokenizer.kind": stated(path, r"recommend.* SPE (\w+)").lower(),
        "tokenizer.vocabulary": stated(path, r"recommend.* vocab size of (\d+)"),
    }


def nemo_quartznet(path: Path) -> Values:
    c = read(path)
    blocks = c["model.encoder.jasper"]
    kinds = [list(run) for _, run in itertools.groupby(blocks)]
    return nemo_common(c) | {
        "model.quartznet.channels": [kind[0]["filters"] for kind in kinds],
        "model.quartznet.taps": [kind[0]["kernel"][0] for kind in kinds],
        "model.quartznet.copies": len(kinds[1]),
        "model.quartznet.units": c["model.repeat"],
        "model.dropout.encoder": c["model.dropout"],
        "tokenizer.kind": "character",
        "augment.rect_freq": c["model.spec_augment.rect_freq"],
        "augment.rect_time": c["model.spec_augment.rect_time"],
        "batch.seconds": c["model.train_ds.batch_size"] * c["trainer.devices"] * MEAN_SECONDS,
    }


def nemo_recipes(root: Path) -> dict[str, Values]:
    folder = root / "examples/asr/conf"
    conformer = folder / "conformer/conformer_ctc_bpe.yaml"
    ctc = folder / "fastconformer/fast-conformer_ctc_bpe.yaml"
    transducer = folder / "fastconformer/fast-conformer_transducer_bpe.yaml"
    hybrid = folder / "fastconformer/hybrid_transducer_ctc/fastconformer_hybrid_tdt_ctc_bpe.yaml"
    names = {
        "model.transducer.durations": "model_defaults.tdt_durations",
        "loss.sigma": "loss.tdt_kwargs.sigma",
        "loss.omega": "loss.tdt_kwargs.omega",
        "loss.fastemit": "loss.tdt_kwargs.fastemit_lambda",
        "loss.ctc_weight": "aux_ctc.ctc_loss_weight",
    }
    tdt = renamed(read(hybrid), "model.", names) | nemo_batch(transducer) | nemo_pieces(hybrid)
    quartznet = nemo_quartznet(folder / "quartznet/quartznet_15x5.yaml")
    return {
        "conformer-large-ctc": nemo_conformer(conformer)
        | nemo_batch(conformer)
        | nemo_pieces(conformer),
        "fastconformer-xl-ctc": nemo_conformer(ctc, "XLarge")
        | nemo_batch(ctc)
        | nemo_pieces(hybrid),
        "fastconformer-hybrid": nemo_conformer(hybrid) | tdt,
        "fastconformer-large-tdt": nemo_conformer(transducer) | tdt,
        "parakeet-tdt-0.6b": nemo_conformer(transducer, "XLarge") | tdt,
        "parakeet-tdt-1.1b": nemo_conformer(transducer, "XXLarge") | tdt,
    } | {f"quartznet-{blocks}x5": quartznet for blocks in (5, 10, 15)}


def fairseq_recipe(root: Path) -> Values:
    c = read(root / "examples/wav2vec/config/finetuning/vox_960h.yaml")
    code = root / "fairseq/models/wav2vec/wav2vec2_asr.py"
    for name in ("dropout_input", "dropout", "attention_dropout", "final_dropout", "mask_length"):
        c.setdefault(f"model.{name}", stated(code, rf" {name}: \w+ = field\(\s*default=([\d.]+)"))
    names = {
        "model.dropout.subsampling": "dropout_input",
        "model.dropout.encoder": "dropout",
        "model.dropout.attention": "attention_dropout",
        "model.dropout.activation": "activation_dropout",
        "model.dropout.head": "final_dropout",
        "model.dropout.layer": "layerdrop",
        "model.masking.time.probability": "mask_prob",
        "model.masking.time.length": "mask_length",
        "model.masking.channels.probability": "mask_channel_prob",
        "model.masking.channels.length": "mask_channel_length",
    }
    samples = c["dataset.max_tokens"] * c["distributed_training.distributed_world_size"]
    beta1, beta2 = c["optimizer.adam_betas"].strip("()").split(",")
    # headroom's tri_stage has these shares built in.
    usual = (
        c["lr_scheduler.phase_ratio"] == [0.1, 0.4, 0.5]
        and c["lr_scheduler.final_lr_scale"] == 0.05
    )
    return renamed(c, "model.", names) | {
        "features.normalize": "all_features" if c["task.normalize"] else "none",
        "tokenizer.kind": {"ltr": "character"}[c["task.labels"]],
        "loss.reduction": "mean_batch" if c["optimization.sentence_avg"] else "mean_volume",
        "batch.seconds": samples / 16_000,
        "train.steps": c["optimization.max_update"],
        "train.freeze": [] if c["model.feature_grad_mult"] else ["wav2vec2.feature_extractor"],
        "train.freeze_until": [f"wav2vec2@{c['model.freeze_finetune_updates']}"],
        "optimizer.beta1": beta1,
        "optimizer.beta2": beta2,
        "optimizer.epsilon": c["optimizer.adam_eps"],
        "optimizer.weight_decay": c.get("optimizer.weight_decay", 0),
        "optimizer.clip_norm": c.get("optimization.clip_norm", 0),
        "schedule.kind": c["lr_scheduler._name"] if usual else "another",
        "schedule.learning_rate": c["optimization.lr"][0],
    }


def icefall_options(section: str) -> Any:
    """Of the first training command in this part of RESULTS.md."""
    command = section.replace("\\\n", "").split("./zipformer/train.py")[1].splitlines()[0]
    train = importlib.import_module("train")
    parser = train.get_parser()
    train.LibriSpeechAsrDataModule.add_arguments(parser)
    options = train.get_params()
    options.update(vars(parser.parse_args(shlex.split(command))))
    return options


def icefall_augmentation(options: Any) -> Values:
    """Notes what its data module gives to Lhotse's dataset."""
    module: Any = importlib.import_module("asr_datamodule")
    unused = ("load_manifest", "DynamicBucketingSampler", "DataLoader")
    with (
        mock.patch.multiple(module, **dict.fromkeys(unused, mock.DEFAULT)),
        mock.patch.object(module, "CutMix") as noise,
        mock.patch.object(module, "K2SpeechRecognitionDataset") as dataset,
    ):
        module.LibriSpeechAsrDataModule(options).train_dataloaders(mock.Mock())
    if options.use_cr_ctc:
        masks = importlib.import_module("train").get_spec_augment(options)
    else:
        (masks,) = dataset.call_args.kwargs["input_transforms"]
    return {
        "augment.noise.prob": noise.call_args.kwargs["p"],
        "augment.mask_prob": masks.p,
        "augment.time_warp": options.spec_aug_time_warp_factor,
        "augment.frequency_masks": masks.num_feature_masks,
        "augment.frequency_width": masks.features_mask_size,
        "augment.time_masks": masks.num_frame_masks,
        "augment.time_frames": masks.frames_mask_size,
        "augment.time_total_share": masks.max_frames_mask_fraction,
    }


def icefall_recipe(folder: Path, section: str) -> Values:
    """To the first result in this part of RESULTS.md."""
    p = icefall_options(section)
    epochs, averaged = map(int, re.findall(r"--epoch (\d+) --avg (\d+)", section)[0])
    preparation = (folder / "local/compute_fbank_librispeech.py").read_text()
    speeds = [1, *map(float, re.findall(r"perturb_speed\(([\d.]+)\)", preparation))]
    train, eden = folder / "zipformer/train.py", importlib.import_module("optim").Eden
    stacks = {
        "factors": "downsampling_factor",
        "layers": "num_encoder_layers",
        "widths": "encoder_dim",
        "unmasked_widths": "encoder_unmasked_dim",
        "feed_forward": "feedforward_dim",
        "heads": "num_heads",
        "taps": "cnn_module_kernel",
    }
    names = {
        "model.zipformer.key_width": "query_head_dim",
        "model.zipformer.value_width": "value_head_dim",
        "model.zipformer.position_width": "pos_head_dim",
        "model.zipformer.encoding_width": "pos_dim",
        "model.transducer.predictor_width": "decoder_dim",
        "model.transducer.joint_width": "joiner_dim",
        "model.transducer.context": "context_size",
        "features.mel_bins": "feature_dim",
        "loss.pruning.range": "prune_range",
        "loss.pruning.predictor_share": "lm_scale",
        "loss.pruning.simple_weight": "simple_loss_scale",
        "loss.pruning.warmup_steps": "warm_step",
        "loss.consistency.warmup_steps": "warm_step",
        "train.ramp_seconds": "ref_duration",
        "schedule.learning_rate": "base_lr",
        "schedule.decay_steps": "lr_batches",
        "average.every_steps": "average_period",
    }
    return (
        {
            f"model.zipformer.{ours}": yaml.safe_load(f"[{p[theirs]}]")
            for ours, theirs in stacks.items()
        }
        | renamed(p, "", names)
        | icefall_augmentation(p)
        | {
            "model.head": "hybrid_rnnt" if p.use_ctc else "rnnt",
            "tokenizer.kind": stated(folder / "local/train_bpe_model.py", r'model_type = "(\w+)"'),
            "tokenizer.vocabulary": int(re.findall(r"\d+", p.bpe_model)[0]) - 1,
            "augment.speed.prob": 1,
            "augment.speed.num_rates": len(speeds),
            "augment.speed.min_speed_rate": min(speeds),
            "augment.speed.max_speed_rate": max(speeds),
            "loss.ctc_weight": p.ctc_loss_scale / (1 + p.ctc_loss_scale),
            "loss.consistency.weight": p.use_cr_ctc * p.cr_loss_scale / p.ctc_loss_scale,
            "batch.seconds": p.max_duration * p.world_size,
            "train.epochs": epochs * len(speeds),
            "optimizer.clipping_scale": stated(train, r"clipping_scale=([\d.]+)"),
            "schedule.warmup_start": stated(train, r"Eden\(.*warmup_start=([\d.]+)"),
            "schedule.warmup_steps": inspect.signature(eden).parameters["warmup_batches"].default,
            "schedule.decay_epochs": p.lr_epochs * len(speeds),
            "average.kind": "running",
            "average.start": 1 - averaged / epochs,
        }
    )


def icefall_recipes(root: Path) -> dict[str, Values]:
    folder = root / "egs/librispeech/ASR"
    sys.path[:0] = [str(folder / "zipformer"), str(root)]
    results = (folder / "RESULTS.md").read_text()
    # The headings are told apart by the models' numbers of parameters.
    counts = {
        "zipformer-small": 23285615,
        "zipformer": 65549011,
        "zipformer-large": 148439574,
        "zipformer-large-cr-ctc": 148824074,
    }
    return {
        name: icefall_recipe(folder, results.split(f"number of model parameters: {count}")[1])
        for name, count in counts.items()
    }


def compare(path: Path, defaults: Values, theirs: Values) -> bool:
    ours = defaults | read(path)
    comment = path.read_text().split("\nmodel:")[0]
    differing = [
        key for key in theirs if not same(ours[key], theirs[key], TOLERANCES.get(key, 1e-9))
    ]
    print(f"{path.stem}: {len(theirs) - len(differing)} of {len(theirs)} values are the same")
    unstated = [key for key in differing if key.removesuffix(".prob") not in comment]
    for key in differing:
        verdict = "NOT STATED" if key in unstated else "stated"
        print(f"  {key} is {ours[key]}, and {theirs[key]} there: {verdict}")
    return not unstated


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for toolkit in ("NeMo", "icefall", "fairseq"):
        parser.add_argument(toolkit.lower(), type=Path, help=f"a checkout of {toolkit}")
    parser.add_argument("--build", type=Path, default=Path("build"))
    given = parser.parse_args()
    theirs = nemo_recipes(given.nemo) | icefall_recipes(given.icefall)
    theirs["wav2vec2-large"] = fairseq_recipe(given.fairseq)
    defaults = defaults_of(given.build / "headroom")
    large = [path for path in sorted(CONFIGS.glob("*.yaml")) if not path.stem.startswith(NOT_LARGE)]
    passed = [compare(path, defaults, theirs[path.stem]) for path in large]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
