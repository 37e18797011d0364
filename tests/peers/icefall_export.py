#!/usr/bin/env python3
"""Has icefall load the export of a Zipformer transducer, with the options that `export` logs, and
decode a manifest from Lhotse's features. The status is 1 if a transcript differs from headroom's.
It needs requirements-icefall.txt.
"""

import argparse
import functools
import importlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import k2
import lhotse
import torch
import yaml
from zipformer import supply_swoosh

# icefall has no option for these, and the export's log says to add them.
NORMALIZED_AXES = {"per_feature": (1,), "all_features": (1, 2)}


def load_model(path: Path, log: str, bins: int) -> Any:
    """As the recipe's pretrained.py does, but no tensor may be missing or left over."""
    train: Any = importlib.import_module("train")
    flags = re.findall(r"give icefall's scripts these options: (.*)", log)[0].split()
    params = train.get_params()
    params.update(vars(train.get_parser().parse_args(flags)))
    # As for decode.py, a causal model is given one chunk size and one left context.
    for name in ("chunk_size", "left_context_frames"):
        params[name] = params[name].split(",")[0]
    tokens = k2.SymbolTable.from_file(path.with_suffix(".tokens.txt"))
    params.update(feature_dim=bins, vocab_size=len(tokens), blank_id=0)
    if found := re.search(r"channels are (\d+), (\d+), (\d+)", log):
        channels = {f"layer{i}_channels": int(found[i]) for i in (1, 2, 3)}
        train.Conv2dSubsampling = functools.partial(train.Conv2dSubsampling, **channels)
    model = train.get_model(params)
    model.load_state_dict(torch.load(path)["model"], strict=True)
    return model.eval(), tokens


def their_transcripts(path: Path, log: str, manifest: Path) -> list[str]:
    notes = yaml.safe_load(path.with_suffix(".headroom.yaml").read_text())
    rate, bins = notes["features"]["sample_rate"], notes["features"]["mel_bins"]
    fbank = lhotse.Fbank(lhotse.FbankConfig(sampling_rate=rate, num_mel_bins=bins))
    model, tokens = load_model(path, log, bins)
    search = importlib.import_module("beam_search")
    most = re.search(r"--max-sym-per-frame=(\d+)", log)
    texts = []
    for entry in map(json.loads, manifest.read_text().splitlines()):
        recording = lhotse.Recording.from_file(manifest.parent / entry["audio_filepath"])
        audio = recording.load_audio(offset=entry.get("offset", 0), duration=entry.get("duration"))
        features = torch.from_numpy(fbank.extract(audio, rate))[None]
        if axes := NORMALIZED_AXES.get(notes["features"]["normalize"]):
            deviation, mean = torch.std_mean(features, axes, keepdim=True)
            features = (features - mean) / (deviation + 1e-5)
        encoded, _ = model.forward_encoder(features, torch.tensor([features.shape[1]]))
        ids = search.greedy_search(model, encoded, int(most[1]) if most else 1)
        texts.append(" ".join("".join(tokens[i] for i in ids).replace("▁", " ").split()))
    return texts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("icefall", type=Path, help="a checkout of icefall")
    parser.add_argument("model")
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--program", type=Path, default=Path("build/headroom"))
    given = parser.parse_args()
    del sys.modules["zipformer"]  # icefall has a module of that name too.
    sys.path[:0] = [str(given.icefall / "egs/librispeech/ASR/zipformer"), str(given.icefall)]
    supply_swoosh()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)

    def run(*words: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run([given.program, *words], capture_output=True, text=True, check=True)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.pt"
        log = run("export", given.model, "--format=icefall", "--out", path).stderr
        theirs = their_transcripts(path, log, given.manifest)
    scores = json.loads(run("eval", given.model, given.manifest, "--json", "device=cpu").stdout)
    ours = [each["hypothesis"] for each in scores["utterances"]]
    differing = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    for own, other in differing:
        print(f"  headroom has {own!r}, and icefall {other!r}")
    print(f"{len(ours) - len(differing)} of {len(ours)} transcripts are the same")
    return bool(differing) or not any(ours)


if __name__ == "__main__":
    sys.exit(main())
