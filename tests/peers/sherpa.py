#!/usr/bin/env python3
"""Has sherpa-onnx's own programs decode an export, with the options that `export` logs, and holds
their transcripts against headroom's. The status is 1 if the WERs are over a point apart, or if over
a tenth of the transcripts differ. Other options go to `export`. It needs requirements-sherpa.txt.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import jiwer
import soundfile

WER_LIMIT = 0.01
DIFFERING_LIMIT = 0.1


def run(*words: str | Path, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(words, capture_output=True, text=True, cwd=cwd)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done


def write_clips(manifest: Path, folder: Path) -> tuple[list[Path], list[str]]:
    """sherpa-onnx reads only whole WAV files. headroom gets the same ones, in clips.jsonl."""
    paths, texts = [], []
    with (folder / "clips.jsonl").open("w") as clips:
        for index, entry in enumerate(map(json.loads, manifest.read_text().splitlines())):
            with soundfile.SoundFile(manifest.parent / entry["audio_filepath"]) as audio:
                audio.seek(round(entry.get("offset", 0) * audio.samplerate))
                count = round(entry.get("duration", 0) * audio.samplerate)
                samples = audio.read(count or -1, dtype="int16")
            paths.append(folder / f"{index}.wav")
            texts.append(entry["text"])
            soundfile.write(paths[-1], samples, audio.samplerate)
            print(json.dumps({"audio_filepath": str(paths[-1]), "text": texts[-1]}), file=clips)
    return paths, texts


def their_transcripts(export: Path, name: str, options: list[str], clips: list[Path]) -> list[str]:
    program = Path(sys.executable).with_name(name)
    done = run(program, *options, *clips, cwd=export)
    lines = (done.stdout + done.stderr).splitlines()
    return [json.loads(line)["text"] for line in lines if line.startswith("{")]


def words_of(text: str) -> str:
    return " ".join(re.sub(r"[^\w' ]", " ", text.lower()).split())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--program", type=Path, default=Path("build/headroom"))
    parser.add_argument("--stream", metavar="MS", help="decode a causal model in such chunks")
    parser.add_argument("--head", help="take this head of a hybrid")
    given, flags = parser.parse_known_args()
    keys = ["device=cpu"]
    if given.head:
        flags += ["--head", given.head]
        keys += [f"decode.head={given.head}"]
    if given.stream:
        flags += ["--chunk-ms", given.stream]
        keys += [f"decode.chunk_ms={given.stream}"]
    else:
        flags += ["--offline"]
    with tempfile.TemporaryDirectory() as scratch:
        folder, export = Path(scratch), Path(scratch) / "export"
        clips, texts = write_clips(given.manifest, folder)
        log = run(given.program, "export", given.model, "--format=onnx", "--out", export, *flags)
        options = re.search(r"give (\S+) these options, in that folder: (.*)", log.stderr)
        if not options:
            sys.exit(log.stderr)
        found = their_transcripts(export, options[1], options[2].split(), clips)
        scores = run(given.program, "eval", given.model, folder / "clips.jsonl", "--json", *keys)
    theirs, truth = list(map(words_of, found)), list(map(words_of, texts))
    ours = [words_of(each["hypothesis"]) for each in json.loads(scores.stdout)["utterances"]]
    differing = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    for own, other in differing:
        print(f"  headroom has {own!r}, and sherpa-onnx {other!r}")
    our_wer, their_wer = jiwer.wer(truth, ours), jiwer.wer(truth, theirs)
    print(
        f"WER {our_wer:.2%} in headroom and {their_wer:.2%} in sherpa-onnx;",
        f"{len(ours) - len(differing)} of {len(ours)} transcripts have the same words",
    )
    return abs(our_wer - their_wer) > WER_LIMIT or len(differing) > DIFFERING_LIMIT * len(ours)


if __name__ == "__main__":
    sys.exit(main())
