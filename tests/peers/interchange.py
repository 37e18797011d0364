#!/usr/bin/env python3
"""Holds headroom's import and export against NeMo and Transformers themselves.

NeMo builds and saves small models with random weights. headroom must give their encoder outputs,
losses, transcripts and gradients. NeMo must then restore headroom's export, and Transformers load
it, with the same results. The status is 1 if anything differs. It needs the target encoder_pass.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nemo.collections.asr as asr
import nemo_configs
import numpy as np
import safetensors.torch
import sentencepiece
import soundfile
import torch
import transformers
from nemo.collections.asr.losses.rnnt_pytorch import RNNTLossPytorch, TDTLossPytorch
from nemo.utils import logging
from omegaconf import OmegaConf

RATE = 16000
TEXTS = ["the quick fox", "it's the other", "one two three"]
LOSS_LIMIT = 1e-4  # Relative.
OUTPUT_LIMIT = 1e-4  # Of the largest element.
GRADIENT_LIMIT = 1e-3  # Of a tensor's largest element, or of 1 if that is smaller.

# With no momentum and no rate, a checkpoint holds the gradient beside the unchanged weights.
ONE_STEP = """
train: {steps: 1, threads: 1, freeze_statistics: on}
model:
  dropout: {subsampling: 0, encoder: 0, attention: 0, predictor: 0, joint: 0}
features: {dither: 0}
augment: {frequency_masks: 0, time_masks: 0}
loss: {reduction: sum, ctc_weight: 0.3}
optimizer: {beta1: 0, weight_decay: 0, clip_norm: 0}
schedule: {learning_rate: 0}
device: cpu
"""


@dataclass
class Result:
    loss: torch.Tensor
    text: str


def fingerprint(tensor: torch.Tensor) -> int:
    return hash(tensor.detach().numpy().tobytes())


class Bench:
    """The program, and a folder with three utterances."""

    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder, self.failures = program, folder, 0
        self.audio = []
        noise = np.random.default_rng(0)
        with (folder / "manifest.jsonl").open("w") as manifest:
            for index, text in enumerate(TEXTS):
                time = np.arange(24000 + 3331 * index) / RATE
                wave = np.sin(3000 * time**2) * np.sin(9 * time) + noise.normal(0, 0.1, len(time))
                path = folder / f"{index}.wav"
                soundfile.write(path, 0.3 * wave, RATE)
                self.audio.append(soundfile.read(path, dtype="float32")[0])
                print(json.dumps({"audio_filepath": str(path), "text": text}), file=manifest)
        self.run("prepare", folder / "manifest.jsonl", "--out", folder / "store")
        seconds = sum(map(len, self.audio)) / RATE
        (folder / "step.yaml").write_text(f"{ONE_STEP}batch: {{seconds: {seconds}}}\n")

    def run(self, *words: str | Path) -> str:
        done = subprocess.run([self.program, *words], capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(done.stderr)
        return done.stdout

    def check(self, what: str, error: float, limit: float) -> None:
        self.failures += not error <= limit
        print(f"  {'ok  ' if error <= limit else 'FAIL'} {what}: {error:.2g}", flush=True)

    def compare(self, what: str, model: Path, theirs: list[Result], *keys: str) -> None:
        scores = self.run("eval", model, self.folder / "store", "--json", "device=cpu", *keys)
        pairs = list(zip(json.loads(scores)["utterances"], theirs, strict=True))
        errors = [abs(ours["loss"] / peer.loss.item() - 1) for ours, peer in pairs]
        self.check(f"{what}, losses", max(errors), LOSS_LIMIT)
        texts = [(ours["hypothesis"], " ".join(peer.text.split())) for ours, peer in pairs]
        for found, expected in (pair for pair in texts if pair[0] != pair[1]):
            print(f"    headroom has {found!r}, not {expected!r}")
        wrong = sum(found != expected for found, expected in texts)
        letters = sum(len(peer.text) for peer in theirs)
        self.check(
            f"{what}, transcripts of {letters} letters that differ", wrong + (not letters), 0
        )

    def step(self, model: Path, run: Path) -> dict[int, torch.Tensor]:
        """Gradients by the values of their weights, so that no table of names is trusted."""
        data = f"data.train={self.folder / 'store'}"
        self.run("train", self.folder / "step.yaml", f"model.init={model}", data, "--out", run)
        pieces = safetensors.torch.load_file(run / "checkpoints/step-1/rank-0.safetensors")
        saved: dict[str, torch.Tensor] = {}
        for piece in sorted(pieces, key=lambda name: int(name.split("@")[1])):
            name = piece.split("@")[0]
            saved[name] = torch.cat([saved.get(name, torch.zeros(0)), pieces[piece]])
        gradients = {}
        for name in (name for name in saved if name.startswith("momentum/")):
            parts = 3 if "qkv_proj" in name else 1
            weights = saved[name.replace("momentum/", "weights/")].chunk(parts)
            for weight, gradient in zip(weights, saved[name].chunk(parts), strict=True):
                gradients[fingerprint(weight)] = gradient
        return gradients


def train_pieces(folder: Path, kind: str) -> None:
    folder.mkdir()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*TEXTS, "the three others", "quick one"]),
        model_prefix=folder / "tokenizer",
        model_type=kind,
        vocab_size=32,
        hard_vocab_limit=False,
        bos_id=-1,
        eos_id=-1,
        minloglevel=2,
    )
    (folder / "vocab.txt").write_text("unused\n")


def randomize(model: Any) -> None:
    """NeMo starts many tensors equal or zero, which would hide a wrong name."""
    torch.manual_seed(0)
    for name, tensor in model.state_dict().items():
        if name.endswith("running_var"):
            tensor.uniform_(0.5, 1.5)
        elif tensor.is_floating_point() and not name.startswith("preprocessor."):
            tensor.add_(0.1 * torch.randn_like(tensor))
    heads = [t for name, t in model.state_dict().items() if name.endswith("decoder_layers.0.bias")]
    for bias in heads:
        bias[-1] -= 3  # CTC's blank, which could leave no transcript to compare.
    if hasattr(model, "joint"):
        blank = model.decoder.blank_idx
        model.decoder.prediction["embed"].weight.data[blank] = 0
        heads.append(model.joint.joint_net[-1].bias.data)
        # Transformers caps no labels on a frame of TDT's, so let every step advance.
        heads[-1][blank + 1 : blank + 2] -= 5
    for bias in heads if hasattr(model, "tokenizer") else []:
        bias[model.tokenizer.unk_id] -= 5  # Each toolkit prints it in its own way.


def transducer_loss(logits: Any, labels: Any, frames: int, durations: list[int]) -> Any:
    blank = logits.shape[-1] - len(durations) - 1
    loss = TDTLossPytorch(blank, durations) if durations else RNNTLossPytorch(blank, "sum")
    lengths = {"act_lens": torch.tensor([frames]), "label_lens": torch.tensor([labels.shape[1]])}
    return loss(acts=logits, labels=labels, **lengths)


def features_of(model: Any, audio: Any) -> Any:
    signal = torch.from_numpy(audio)[None]
    return model.preprocessor(input_signal=signal, length=torch.tensor([len(audio)]))


def nemo_results(model: Any, bench: Bench, head: str) -> list[Result]:
    # NeMo would delete a space that the model puts before punctuation; headroom prints it.
    for search in (model.decoding, getattr(model, "ctc_decoding", model.decoding)):
        search.supported_punctuation = None
    results = []
    for audio, text in zip(bench.audio, TEXTS, strict=True):
        if hasattr(model, "tokenizer"):
            labels = torch.tensor([model.tokenizer.text_to_ids(text)])
        else:
            labels = torch.tensor([[model.cfg.labels.index(letter) for letter in text]])
        count = torch.tensor([labels.shape[1]])
        features, frames = features_of(model, audio)
        encoded, frames = model.encoder(audio_signal=features, length=frames)
        if head == "ctc":
            prefix = "ctc_" if hasattr(model, "joint") else ""
            scores = getattr(model, prefix + "decoder")(encoder_output=encoded)
            loss = getattr(model, prefix + "loss")(
                log_probs=scores, targets=labels, input_lengths=frames, target_lengths=count
            )
            decoding = getattr(model, prefix + "decoding")
            best = decoding.ctc_decoder_predictions_tensor(scores.detach(), frames)
        else:
            predicted = model.decoder(targets=labels, target_length=count)[0]
            logits = model.joint.joint(encoded.transpose(1, 2), predicted.transpose(1, 2))
            durations = list(model.cfg.decoding.get("durations") or [])
            loss = transducer_loss(logits, labels, int(frames), durations)
            best = model.decoding.rnnt_decoder_predictions_tensor(encoded.detach(), frames)
        results.append(Result(loss.sum(), best[0].text))
    return results


def transformers_results(folder: Path, bench: Bench) -> list[Result]:
    processor = transformers.AutoProcessor.from_pretrained(folder)
    name = json.loads((folder / "config.json").read_text())["architectures"][0]
    model, report = getattr(transformers, name).from_pretrained(folder, output_loading_info=True)
    bench.check("tensors that Transformers misses or skips", sum(map(len, report.values())), 0)
    model.config.ctc_loss_reduction = "sum"
    results = []
    for audio, text in zip(bench.audio, TEXTS, strict=True):
        inputs = processor([audio], text=[text], sampling_rate=RATE)
        # By default it stops one label short where every frame has the most that it may.
        room = {} if name == "ParakeetForCTC" else {"max_new_tokens": 1000}
        if name == "ParakeetForCTC":
            loss = model(**inputs).loss
        else:
            labels = inputs.pop("labels")
            mask = inputs["attention_mask"]
            frames = -(-int(mask.sum()) // model.config.encoder_config.subsampling_factor)
            durations = list(getattr(model.config, "durations", []))
            loss = transducer_loss(model(**inputs).logits, labels, frames, durations)
        tokens = model.generate(**processor([audio], sampling_rate=RATE), **room)
        tokens = getattr(tokens, "sequences", tokens)
        results.append(Result(loss, processor.batch_decode(tokens, skip_special_tokens=True)[0]))
    return results


def check_encoder(model: Any, saved: Path, bench: Bench) -> None:
    batch, outputs = {}, []
    for index, audio in enumerate(bench.audio):
        features, frames = features_of(model, audio)
        batch[f"features {index}"] = features[0, :, :frames].T.flatten()
        encoded, frames = model.encoder(audio_signal=features, length=frames)
        outputs.append(encoded.detach()[0, :, :frames].T.flatten())
    safetensors.torch.save_file(batch, saved.parent / "batch.safetensors")
    program = bench.program.parent / "tests/encoder_pass"
    last = f"encoder.layers.{len(model.encoder.layers) - 1}"
    subprocess.run([program, saved, saved.parent, last], check=True)
    ours = safetensors.torch.load_file(saved.parent / "pass.safetensors")["encoded"]
    theirs = torch.cat(outputs)
    bench.check("encoder", float((ours - theirs).abs().max() / theirs.abs().max()), OUTPUT_LIMIT)


def check_gradients(model: Any, loss: torch.Tensor, ours: dict[int, Any], bench: Bench) -> None:
    loss.backward()
    errors = []
    for tensor in model.parameters():
        found, expected = ours.pop(fingerprint(tensor)), tensor.grad.flatten()
        errors.append(float((found - expected).abs().max() / expected.abs().max().clamp(min=1)))
    bench.check(f"gradients of {len(errors)} tensors", np.max(errors) + len(ours), GRADIENT_LIMIT)


def check_case(name: str, case: nemo_configs.Case, bench: Bench) -> None:
    folder = bench.folder / name
    folder.mkdir()
    config = OmegaConf.create(case.config)
    if case.pieces:
        train_pieces(folder / "pieces", case.pieces)
        config.tokenizer = {"dir": str(folder / "pieces"), "type": "bpe"}
    model = getattr(asr.models, case.model_class)(cfg=config).eval()
    randomize(model)
    saved, run = folder / "saved.nemo", folder / "run"
    model.save_to(str(saved))

    if hasattr(model.encoder, "layers"):
        check_encoder(model, saved, bench)
    results = {head: nemo_results(model, bench, head) for head in case.heads}
    for head in case.heads:
        bench.compare(f"import, {head}", saved, results[head], f"decode.head={head}")
    shares = {"transducer": 0.7, "ctc": 0.3} if len(results) == 2 else {case.heads[0]: 1}
    losses = [shares[head] * each.loss for head in results for each in results[head]]
    check_gradients(model, torch.stack(losses).sum(), bench.step(saved, run), bench)

    def check_restored(what: str, source: Path, heads: list[str]) -> None:
        exported = source.with_suffix(".nemo")
        bench.run("export", source, "--format", "nemo", "--out", exported)
        restored = asr.models.ASRModel.restore_from(str(exported), map_location="cpu").eval()
        for head in heads:
            theirs = nemo_results(restored, bench, head)
            bench.compare(f"{what}, {head}", saved, theirs, f"decode.head={head}")

    torch.set_grad_enabled(False)
    check_restored("export to NeMo", run, case.heads)
    for head in case.heads if case.in_transformers else []:
        bench.run("export", run, "--format", "hf", "--head", head, "--out", folder / head)
        theirs = transformers_results(folder / head, bench)
        bench.compare(f"export to Transformers, {head}", saved, theirs, f"decode.head={head}")
        # As older versions of Transformers saved it.
        weights = folder / head / "model.safetensors"
        torch.save(safetensors.torch.load_file(weights), folder / head / "pytorch_model.bin")
        weights.unlink()
        check_restored("from there to NeMo", folder / head, [head])
    torch.set_grad_enabled(True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"some of {', '.join(nemo_configs.CASES)}")
    parser.add_argument("--program", type=Path, default=Path("build/headroom"))
    arguments = parser.parse_args()
    logging.setLevel(logging.ERROR)
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    # NeMo's losses in plain PyTorch move their lattice to a GPU, even where there is none.
    setattr(torch.Tensor, "cuda", lambda tensor: tensor)  # noqa: B010
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.program, Path(scratch))
        for name in arguments.cases or nemo_configs.CASES:
            print(name)
            check_case(name, nemo_configs.CASES[name], bench)
    sys.exit(bench.failures > 0)


if __name__ == "__main__":
    main()
