#!/usr/bin/env python3
"""Holds headroom's import against checkpoints that fairseq's own trainer saves.

fairseq pre-trains small wav2vec 2.0 models for two updates, and fine-tunes them for two more.
headroom must go on pre-training the first, and give the CTC losses and transcripts of the second.
fairseq 0.10 saves flat arguments, and 0.12 Hydra's sections. The status is 1 if anything differs.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import fairseq
import numpy as np
import soundfile
import torch

RATE = 16000
TEXTS = ["THE QUICK FOX", "IT'S THE OTHER", "ONE TWO THREE"]
LOSS_LIMIT = 1e-4  # Relative.
HAS_HYDRA = not fairseq.__version__.startswith("0.10")

ENCODER = {
    "_name": "wav2vec2",
    "conv_feature_layers": "[(12, 10, 5)] + [(12, 3, 2)] * 4 + [(12,2,2)] + [(12,2,2)]",
    "encoder_layers": 2,
    "encoder_embed_dim": 32,
    "encoder_ffn_embed_dim": 48,
    "encoder_attention_heads": 2,
    "conv_pos": 16,
    "conv_pos_groups": 4,
    "quantize_targets": True,
    "latent_vars": 10,
    "latent_dim": 16,
    "final_dim": 24,
    "num_negatives": 10,
    "encoder_layerdrop": 0.05,
}
LARGE = {"extractor_mode": "layer_norm", "conv_bias": True, "layer_norm_first": True}
TUNING = {"apply_mask": True, "feature_grad_mult": 0.0, "layerdrop": 0.1}
CONTRAST = {"_name": "wav2vec", "infonce": True}


def run(*words: Any) -> str:
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def write_data(folder: Path) -> list[Any]:
    noise = np.random.default_rng(0)
    audio, rows, entries = [], [str(folder)], []
    for index, text in enumerate(TEXTS):
        time = np.arange(24000 + 3331 * index) / RATE
        wave = np.sin(3000 * time**2) * np.sin(9 * time) + noise.normal(0, 0.1, len(time))
        soundfile.write(str(folder / f"{index}.wav"), 0.3 * wave, RATE)
        audio.append(soundfile.read(str(folder / f"{index}.wav"), dtype="float32")[0])
        rows.append(f"{index}.wav\t{len(time)}")
        entries.append(json.dumps({"audio_filepath": f"{index}.wav", "text": text}))
    spelled = [" ".join(text.replace(" ", "|")) for text in TEXTS]
    letters = [f"{letter} 1" for letter in sorted(set(" ".join(spelled).split()))]
    files = {"train.tsv": rows, "train.ltr": spelled, "dict.ltr.txt": letters, "all.jsonl": entries}
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    return audio


def train(out: Path, task: dict[str, Any], model: dict[str, Any], criterion: Any) -> Path:
    """Pre-training moves every tensor from its start; fine-tuning too little to learn the blank."""
    sections: dict[str, dict[str, Any]] = {
        "task": {**task, "data": str(out.parent)},
        "model": model,
        "criterion": criterion,
        "optimizer": {"_name": "adam"},
        "lr_scheduler": {"_name": "fixed"},
        "common": {"cpu": True},
        "dataset": {"max_tokens": 100000, "num_workers": 0, "valid_subset": "train"},
        "optimization": {"max_update": 2, "lr": [0.02 if criterion is CONTRAST else 1e-4]},
        "checkpoint": {"save_dir": str(out), "no_epoch_checkpoints": True},
        "distributed_training": {"distributed_world_size": 1},
    }
    tools = Path(sys.executable).parent
    out.mkdir()
    if HAS_HYDRA:
        (out / "recipe.yaml").write_text("# @package _group_\n" + json.dumps(sections))
        recipe = ["--config-dir", out, "--config-name", "recipe", f"hydra.run.dir={out}"]
        run(tools / "fairseq-hydra-train", *recipe)
        return out / "checkpoint_last.pt"
    words: list[Any] = [out.parent]
    for section, options in sections.items():
        for key, value in options.items():
            name = {"model": "arch"}.get(section, section) if key == "_name" else key
            if key != "data":
                values = [] if value is True else value if isinstance(value, list) else [value]
                words += ["--" + name.replace("_", "-"), *values] if value is not False else []
    run(tools / "fairseq-train", *words)
    return out / "checkpoint_last.pt"


def fairseq_results(saved: Path, audio: list[Any], normalize: bool) -> list[tuple[float, str]]:
    task = None
    if not HAS_HYDRA:  # Its task gets the dictionary only with the data.
        task = fairseq.tasks.setup_task(torch.load(saved)["args"])
        task.load_dataset("train")
    load = fairseq.checkpoint_utils.load_model_ensemble_and_task
    (model,), _, task = load([str(saved)], task=task)
    letters = task.target_dictionary
    results = []
    for index, text in enumerate(TEXTS):
        source = torch.from_numpy(audio[index])
        if normalize:
            source = torch.nn.functional.layer_norm(source, source.shape)
        with torch.no_grad():
            output = model.eval()(source=source[None], padding_mask=None)
        scores = model.get_normalized_probs(output, log_probs=True)
        labels = torch.tensor([[letters.index(each) for each in text.replace(" ", "|")]])
        lengths = [len(scores)], [labels.shape[1]]
        loss = torch.nn.functional.ctc_loss(scores, labels, *lengths, reduction="sum")
        best = [each for each, _ in itertools.groupby(scores[:, 0].argmax(-1).tolist()) if each]
        heard = "".join(letters[each] for each in best).replace("<unk>", "⁇").replace("|", " ")
        results.append((loss.item(), " ".join(heard.split())))
    return results


def check(program: Path, folder: Path, audio: list[Any], large: bool) -> bool:
    name = "Large" if large else "Base"
    task = {"_name": "audio_pretraining", "normalize": large, "max_sample_size": 20000}
    pretrained = train(folder / name, task, {**ENCODER, **(LARGE if large else {})}, CONTRAST)
    manifest = folder / "all.jsonl"
    keys = [f"model.init={pretrained}", f"data.train={manifest}", "train.steps=1", "device=cpu"]
    recipe = Path(__file__).parents[2] / "configs/tiny-wav2vec2.yaml"
    run(program, "train", recipe, *keys, "batch.seconds=4", "--out", folder / f"{name}-further")

    task = {"_name": "audio_finetuning" if HAS_HYDRA else "audio_pretraining"}
    task.update({"normalize": large, "labels": "ltr"})
    model = {"_name": "wav2vec_ctc", "w2v_path": str(pretrained), **TUNING}
    tuned = train(folder / f"{name}-tuned", task, model, {"_name": "ctc"})
    tuned = Path(shutil.move(str(tuned), tuned.with_name("tuned.pt")))
    for needed in [] if HAS_HYDRA else [pretrained, folder / "dict.ltr.txt"]:
        shutil.copy(needed, tuned.parent)
    theirs = fairseq_results(tuned, audio, large)
    ours = json.loads(run(program, "eval", tuned, manifest, "--json", "device=cpu"))["utterances"]
    error = max(abs(ours[i]["loss"] / loss - 1) for i, (loss, _) in enumerate(theirs))
    wrong = sum(ours[i]["hypothesis"] != text for i, (_, text) in enumerate(theirs))
    letters = sum(len(text) for _, text in theirs)
    print(
        f"fairseq {fairseq.__version__}, {name}: the losses differ by at most {error:.1e}; "
        f"{wrong} of {len(theirs)} transcripts, of {letters} letters, differ"
    )
    return bool(error <= LOSS_LIMIT and wrong == 0 and letters > 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/headroom"))
    program = parser.parse_args().program.resolve()
    # The files are this script's own, and PyTorch 2.6 would not load fairseq's objects otherwise.
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        audio = write_data(Path(scratch))
        results = [check(program, Path(scratch), audio, large) for large in (False, True)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
