#!/usr/bin/env python3
"""Holds headroom's Whisper against Transformers'. The status is 1 if they differ.

`transcripts` compares each utterance's summed loss and greedy transcript. `gradients` compares one
training pass of a small random model; build the target whisper_pass first. `speed` times both on
the same batches: on a GPU in bf16 if there is one, and otherwise on one core.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import peft
import soundfile
import torch
import transformers
from safetensors.torch import load_file, save_file

Json = dict[str, Any]
LOSS_LIMIT = 1e-3
GRADIENT_LIMIT = 1e-4
RATE = 16000
IGNORED = -100  # Transformers' label for padding.
WARM_UP_STEPS = 1
ON_GPU = torch.cuda.is_available()


def read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def load_model(folder: Path, **options: Any) -> Any:
    kind = transformers.WhisperForConditionalGeneration
    return kind.from_pretrained(folder, dtype=torch.float32, **options)


def labels_for(tokenizer: Any, language: str, tokens: list[int]) -> torch.Tensor:
    """The model puts the start token before these."""
    prompt = [f"<|{language}|>", "<|transcribe|>", "<|notimestamps|>"]
    return torch.tensor(tokenizer.convert_tokens_to_ids(prompt) + tokens + [tokenizer.eos_token_id])


def padded(labels: list[torch.Tensor]) -> torch.Tensor:
    return torch.nn.utils.rnn.pad_sequence(labels, batch_first=True, padding_value=IGNORED)


def read_audio(manifest: Path, entry: Json) -> Any:
    audio, rate = soundfile.read(manifest.parent / entry["audio_filepath"], dtype="float32")
    if rate != RATE or "offset" in entry:
        sys.exit(f"{manifest} must have whole files at {RATE} Hz")
    return audio


def same_transcripts(given: argparse.Namespace) -> bool:
    command = [given.program, "eval", given.ours or given.folder, given.manifest]
    command += ["--json", "decode.stop_loops=false", "precision=fp32", f"decode.beam={given.beam}"]
    command += [f"data.lang={given.lang}"] if given.lang else []
    ours = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    processor = transformers.AutoProcessor.from_pretrained(given.folder)
    tokenizer, model = processor.tokenizer, load_model(given.folder).eval()
    if given.adapter:
        model = peft.PeftModel.from_pretrained(model, given.adapter)
    entries = read_lines(given.manifest)
    same, worst = 0, 0.0
    for entry, found in zip(entries, ours["utterances"], strict=True):
        audio = read_audio(given.manifest, entry)
        features = processor(audio, sampling_rate=RATE, return_tensors="pt").input_features
        language = entry.get("lang", given.lang)
        with torch.no_grad():
            if language is None:
                language = tokenizer.decode(model.detect_language(features)).strip("<|>")
            text = tokenizer.encode(found["text"], add_special_tokens=False)
            labels = labels_for(tokenizer, language, text)
            loss = model(input_features=features, labels=labels[None]).loss.item() * len(labels)
            ids = model.generate(
                input_features=features, language=language, task="transcribe", num_beams=given.beam
            )
        worst = max(worst, abs(found["loss"] - loss))
        expected = " ".join(tokenizer.decode(ids[0], skip_special_tokens=True).split())
        if (found["hypothesis"], found["lang"]) == (expected, language):
            same += 1
        else:
            print(f"{found['id']}:\n  headroom     {found['lang']} {found['hypothesis']}")
            print(f"  Transformers {language} {expected}")
    print(f"{same} of {len(entries)} transcripts are the same; losses differ by up to {worst:.1e}")
    return same == len(entries) and worst <= LOSS_LIMIT


def random_model(published: Path) -> Any:
    config = transformers.WhisperConfig.from_pretrained(published)
    config.update({"d_model": 32, "encoder_ffn_dim": 48, "decoder_ffn_dim": 40})
    config.update({"encoder_layers": 2, "encoder_attention_heads": 2})
    config.update({"decoder_layers": 3, "decoder_attention_heads": 4})
    model = transformers.WhisperForConditionalGeneration(config).train()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return model


def same_gradients(given: argparse.Namespace, smoothing: float) -> bool:
    torch.manual_seed(1)
    processor = transformers.AutoProcessor.from_pretrained(given.folder)
    model = random_model(given.folder)
    audio = [0.1 * torch.randn(samples) for samples in (24000, 30 * RATE, 7777)]
    texts = [torch.randint(50000, (tokens,)) for tokens in (9, 70, 1)]
    inputs = {f"audio.{i}": each for i, each in enumerate(audio)}
    inputs |= {f"tokens.{i}": each.float() for i, each in enumerate(texts)}
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        processor.save_pretrained(folder)
        save_file(inputs, f"{folder}/utterances.safetensors")
        subprocess.run(
            [given.program.parent / "tests/whisper_pass", folder, str(smoothing)], check=True
        )
        ours = load_file(f"{folder}/pass.safetensors")
    features = processor([each.numpy() for each in audio], sampling_rate=RATE, return_tensors="pt")
    labels = padded([labels_for(processor.tokenizer, "de", each.tolist()) for each in texts])
    # In float32, PyTorch's own rounding of the smoothed gradient exceeds the limit.
    logits = model.double()(features.input_features.double(), labels=labels).logits
    expected = torch.nn.functional.cross_entropy(
        logits.transpose(1, 2), labels, reduction="sum", label_smoothing=smoothing
    )
    expected.backward()
    loss_error = abs(ours["losses"].sum().item() / expected.item() - 1)
    errors = [
        float(
            (ours[name.removeprefix("model.")] - p.grad.flatten()).abs().max() / p.grad.abs().max()
        )
        for name, p in model.named_parameters()
        if p.requires_grad
    ]
    print(
        f"smoothing {smoothing}: the loss differs by {loss_error:.1e}, and {len(errors)} "
        f"gradients by at most {max(errors):.1e} of their largest values"
    )
    return bool(max(loss_error, *errors) <= GRADIENT_LIMIT)


def time_headroom(given: argparse.Namespace) -> tuple[list[float], list[Json]]:
    """Each step's seconds, and its batch."""
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        command = [given.program, "train", "finetune", f"model.init={given.folder}"]
        command += [f"data.train={given.manifest}", "data.lang=en", f"train.steps={given.steps}"]
        command += [f"batch.seconds={given.seconds}", f"model.lora.rank={given.lora}"]
        command += ["log.batches=true", "--out", run]
        command += ["device=cuda"] if ON_GPU else ["device=cpu", "train.threads=1"]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(f"{result.stderr}headroom ended with status {result.returncode}")
        times = [step["step_seconds"] for step in read_lines(run / "metrics.jsonl")]
        return times, read_lines(run / "batches.jsonl")


def time_transformers(given: argparse.Namespace, batches: list[Json]) -> list[float]:
    """The features are random, and made before the clock starts."""
    model = load_model(given.folder, attn_implementation="sdpa").train()
    shape = model.config.num_mel_bins, 2 * model.config.max_source_positions
    if given.lora:
        layers = ["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"]
        model = peft.get_peft_model(model, peft.LoraConfig(r=given.lora, target_modules=layers))
    tokenizer = transformers.AutoTokenizer.from_pretrained(given.folder)
    parameters = [each for each in model.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(parameters, lr=1e-5, fused=True)
    times = []
    for batch in batches:
        labels = padded([labels_for(tokenizer, "en", u["tokens"]) for u in batch["utterances"]])
        features = torch.randn(len(labels), *shape)
        start = time.perf_counter()
        with torch.autocast("cuda", torch.bfloat16, enabled=ON_GPU):
            loss = model(input_features=features, labels=labels, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        loss.item()  # This waits for a GPU.
        times.append(time.perf_counter() - start)
    return times


def compare_speed(given: argparse.Namespace) -> bool:
    if ON_GPU:
        torch.set_default_device("cuda")
    else:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # headroom inherits it.
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
    ratios = []
    for _ in range(given.rounds):
        times, batches = time_headroom(given)
        ours = statistics.mean(times[WARM_UP_STEPS:])
        theirs = statistics.mean(time_transformers(given, batches)[WARM_UP_STEPS:])
        if ON_GPU:
            torch.cuda.empty_cache()
        ratios.append(theirs / ours)
        print(f"seconds for a step: headroom {ours:.3f}, Transformers {theirs:.3f}", flush=True)
    print(f"median ratio: {statistics.median(ratios):.2f}")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/headroom"))
    checks = parser.add_subparsers(required=True)
    transcripts, gradients, speed = map(checks.add_parser, ["transcripts", "gradients", "speed"])
    for check in transcripts, gradients, speed:
        check.add_argument("folder", type=Path, help="a multilingual Whisper")
    transcripts.add_argument("manifest", type=Path, help="of whole files, at 16 kHz")
    transcripts.add_argument("--lang", help="for entries without one; by default it is detected")
    transcripts.add_argument("--beam", type=int, default=1)
    transcripts.add_argument("--ours", type=Path, help="the run that the folder was exported from")
    transcripts.add_argument("--adapter", type=Path, help="for PEFT to put on the folder's model")
    transcripts.set_defaults(check=same_transcripts)
    gradients.set_defaults(check=lambda given: all([same_gradients(given, s) for s in (0, 0.1)]))
    speed.add_argument("manifest", type=Path)
    speed.add_argument("--seconds", type=float, default=16, help="of audio in a batch")
    speed.add_argument("--lora", type=int, default=0, metavar="RANK")
    speed.add_argument("--steps", type=int, default=4)
    speed.add_argument("--rounds", type=int, default=3)
    speed.set_defaults(check=compare_speed)
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return 0 if given.check(given) else 1


if __name__ == "__main__":
    sys.exit(main())
