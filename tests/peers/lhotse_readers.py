#!/usr/bin/env python3
"""Has Lhotse, lilcom and Kaldi's own I/O code write data in every way that headroom reads, and
holds what `prepare` stores against what they load.

The status is 1 if any case differs. With --samples, it writes the same cases from a few tones
instead, as the tests' samples: NAME, and beside it expected/NAME.npy.
"""

import argparse
import contextlib
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import kaldi_native_io as kaldi
import lhotse
import numpy as np
import soundfile
from lhotse import CutSet, Recording, SupervisionSegment
from lhotse.audio import AudioSource
from lhotse.features.io import get_writer
from lhotse.utils import fastcopy
from read_store import Array, prepared, read_as_documented

# Limits on the error's RMS, as a share of the data's.
EXACT = 0.0
ROUNDED = 1e-6  # Sums in another order.
RESAMPLED = 0.03  # Another low-pass filter. A shift by one sample gives 0.18 or more.
LOSSY = 1e-3  # Another build of the decoder.
STORAGES = (
    "lilcom_chunky lilcom_files numpy_files numpy_hdf5 lilcom_hdf5 chunked_lilcom_hdf5 kaldiio"
)
SPANS = [(0, 50), (480, 70), (503, 41)]  # In frames. lilcom's chunks have 500.


@dataclass
class Case:
    path: str
    expected: list[tuple[str, Array]]  # Texts and values.
    limit: float = EXACT
    bands: list[float] | None = None  # For each utterance, the share of its band to compare.


def said(cut: Any, text: str) -> Any:
    segment = SupervisionSegment(cut.id, cut.recording_id, 0, cut.duration, cut.channel, text)
    return fastcopy(cut, supervisions=[segment])


def spans_of(cuts: list[Any], shift: float, whole: bool) -> list[Any]:
    spans = [
        cut.truncate(offset=first * shift, duration=count * shift).with_id(f"{cut.id}.{first}")
        for cut in cuts
        for first, count in SPANS
    ]
    return [said(cut, f"é {cut.id}") for cut in spans + (cuts if whole else [])]


def case(path: str, cuts: list[Any], limit: float = EXACT) -> Case:
    """Saves the cuts unless they are there, and loads them as headroom should."""
    if not Path(path).exists():
        CutSet.from_cuts(cuts).to_file(path)
    expected = []
    for cut in cuts:
        values = cut.load_features() if "features" in path else cut.load_audio().mean(axis=0)
        if len(cut.supervisions) == 1 and cut.supervisions[0].duration >= cut.duration - 0.1:
            expected.append((cut.supervisions[0].text, values))
            continue
        per_second = 1 / cut.frame_shift if "features" in path else cut.sampling_rate
        for each in sorted(cut.supervisions, key=lambda segment: segment.start):
            first, count = round(each.start * per_second), round(each.duration * per_second)
            expected.append((each.text, values[first : first + count]))
    return Case(path, expected, limit)


def shar(path: str, cuts: list[Any], fields: dict[str, str], limit: float = EXACT) -> Case:
    Path(path).mkdir()
    size = len(cuts) // 2 + 1
    CutSet.from_cuts(cuts).to_shar(path, fields, shard_size=size, warn_unused_fields=False)
    return case(path, list(CutSet.from_shar(in_dir=path)), limit)


def mixes(spans: list[Any]) -> list[Any]:
    first, second, noise = spans[0], spans[1], spans[2].drop_supervisions()
    shift = first.duration / SPANS[0][1]
    mixed = [
        first.pad(duration=2 * first.duration),
        first.pad(duration=2 * first.duration, direction="left"),
        first.mix(noise, offset_other_by=30 * shift, snr=10),
        first.append(second),
        second.mix(noise, snr=5).pad(duration=2 * second.duration, direction="both"),
    ]
    return [cut.with_id(f"mix{number}") for number, cut in enumerate(mixed)]


def channel_cuts(recordings: list[Any], shift: float) -> list[Any]:
    rate = recordings[0].sampling_rate
    count = round(60 * shift * rate)
    pair = np.stack([each.load_audio()[0, -count:] for each in recordings[:2]], axis=1)
    for name, samples in ("both", pair), ("left", pair[:, 0]), ("right", pair[:, 1]):
        soundfile.write(f"audio/{name}.wav", samples, rate)
    stereo = Recording.from_file("audio/both.wav")
    files = [
        AudioSource("file", [0], "audio/left.wav"),
        AudioSource("file", [1], "audio/right.wav"),
    ]
    cuts = [each.to_cut() for each in (stereo, fastcopy(stereo, id="apart", sources=files))]
    return [said(cut, cut.id) for cut in cuts + [cut.to_mono()[1] for cut in cuts]]


def audio_cases(recordings: list[Any], shift: float, whole: bool) -> Iterator[Case]:
    spans = spans_of([each.to_cut() for each in recordings], shift, whole)
    yield case("audio-cuts.jsonl.gz", spans)
    yield case("audio-channels.jsonl", channel_cuts(recordings, shift), ROUNDED)
    yield case("audio-mixes.jsonl", mixes(spans), ROUNDED)
    changed = [spans[1].perturb_speed(0.9), spans[1].perturb_speed(1.1).perturb_volume(0.5)]
    changed += [spans[1].resample(2 * spans[1].sampling_rate), mixes(spans)[2].perturb_speed(1.1)]
    # Both resamplers cut off near the lower of the two Nyquist frequencies, each with a filter of
    # its own. So only what lies below 80% of that frequency is compared.
    bands = [0.8 * 0.9, 0.8, 0.8 / 2, 0.8]
    yield replace(case("audio-transforms.jsonl", changed, RESAMPLED), bands=bands)
    yield shar("audio-shar", spans, {"recording": "flac"})
    if whole:
        command = AudioSource("command", [0], f"cat '{recordings[0].sources[0].source}'")
        piped = fastcopy(spans[1], recording=fastcopy(recordings[0], sources=[command]))
        yield case("audio-command.jsonl", [piped])
        for codec in "wav", "mp3", "opus":
            yield shar(f"audio-shar-{codec}", spans, {"recording": codec}, LOSSY)


def feature_cases(recordings: list[Any], config: Any, whole: bool) -> Iterator[Case]:
    Path("feats").mkdir()
    for storage in STORAGES.split():
        with get_writer(storage)(f"feats/{storage}") as writer:
            extractor = lhotse.Fbank(config)
            cuts = [
                each.to_cut().compute_and_store_features(extractor, writer) for each in recordings
            ]
        spans = spans_of(cuts, config.frame_shift, whole)
        yield case(f"features-{storage}.jsonl", spans, ROUNDED if storage == "kaldiio" else EXACT)
        if storage == "numpy_files":
            yield case("features-mixes.jsonl", mixes(spans), ROUNDED)
            yield shar("features-shar", spans, {"features": "lilcom"})
            if whole:
                yield shar("features-shar-numpy", spans, {"features": "numpy", "recording": "wav"})
            yield kaldi_case([cut.load_features() for cut in spans[: None if whole else 1]])


def kaldi_case(matrices: list[Array]) -> Case:
    folder = Path("features-kaldi")
    folder.mkdir()
    method = kaldi.CompressionMethod
    kinds = {
        "byte": (kaldi.CompressedMatrixWriter, method.kOneByteAuto),
        "column": (kaldi.CompressedMatrixWriter, method.kSpeechFeature),
        "double": (kaldi.DoubleMatrixWriter,),
        "float": (kaldi.FloatMatrixWriter,),
        "short": (kaldi.CompressedMatrixWriter, method.kTwoByteAuto),
        "text": (kaldi.FloatMatrixWriter,),
    }
    lines = []
    for name, (writer_type, *options) in kinds.items():
        mode = "ark,t,scp" if name == "text" else "ark,scp"
        with writer_type(f"{mode}:{folder}/{name}.ark,{folder}/part.scp") as writer:
            for number, matrix in enumerate(matrices):
                values = matrix.astype(np.float64 if name == "double" else np.float32)
                writer.write(f"{name}{number:03}", values, *options)
        lines += (folder / "part.scp").read_text().splitlines()
    (folder / "part.scp").unlink()
    lines.append(f"with-range {lines[0].split()[1]}[3:20]")
    (folder / "feats.scp").write_text("".join(f"{line}\n" for line in lines))
    with kaldi.SequentialFloatMatrixReader(f"scp:{folder}/feats.scp") as reader:
        return Case(str(folder), [("", np.array(matrix)) for _, matrix in reader], ROUNDED)


def write_samples() -> None:
    rate, shift = 8000, 0.001
    time = np.arange(round(0.56 * rate)) / rate
    for name, hertz in ("a.flac", 220), ("b.flac", 330):
        tones = sum(np.sin(2 * np.pi * hertz * k * time * (1 + time)) / (4 * k) for k in (1, 2, 3))
        soundfile.write(f"audio/{name}", np.round(tones * 128) / 128, rate)
    recordings = [Recording.from_file(f"audio/{name}.flac") for name in "ab"]
    config = lhotse.FbankConfig(sampling_rate=rate, frame_shift=shift, num_mel_bins=4)
    Path("expected").mkdir()
    audio = audio_cases(recordings, shift, False)
    for each in [*audio, *feature_cases(recordings[:1], config, False)]:
        values = np.concatenate([values for _, values in each.expected]).astype(np.float32)
        np.save(f"expected/{each.path.split('.')[0]}.npy", values.reshape(len(values), -1))


def low_band(values: Array, share: float) -> Array:
    if share == 1:
        return values
    spectrum = np.fft.rfft(values.ravel())
    spectrum[round(share * len(spectrum)) :] = 0
    return np.fft.irfft(spectrum, values.size).astype(values.dtype)


def check(program: Path, each: Case) -> bool:
    prefer = "features" if "features" in each.path else "audio"
    keys = [f"data.prefer={prefer}", "data.run_commands=true"]
    with prepared(program, Path(each.path), keys) as store:
        stored = [(text, values) for _, text, values in read_as_documented(store)]
    outline = [[(text, values.shape) for text, values in side] for side in (stored, each.expected)]
    if outline[0] != outline[1]:
        print(f"{each.path}: stored {outline[0]}, expected {outline[1]}")
        return False
    bands = each.bands or [1.0] * len(stored)
    error = max(
        np.linalg.norm(low_band(ours - theirs, band)) / np.linalg.norm(low_band(theirs, band))
        for (_, ours), (_, theirs), band in zip(stored, each.expected, bands, strict=True)
    )
    print(f"{each.path}: {len(stored)} utterances, largest error {error:.1e} (limit {each.limit})")
    return bool(error <= each.limit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument(
        "manifest", type=Path, nargs="?", help="of whole files; two of 5.5 s or more"
    )
    given.add_argument("--samples", type=Path, metavar="NEW_FOLDER")
    parser.add_argument("--program", type=Path, default=Path("build/headroom"))
    arguments = parser.parse_args()
    if arguments.samples:
        (arguments.samples / "audio").mkdir(parents=True)
        with contextlib.chdir(arguments.samples):
            return write_samples()

    program, manifest = arguments.program.resolve(), arguments.manifest.resolve()
    lines = [json.loads(line) for line in manifest.read_text().splitlines()]
    recordings = [Recording.from_file(manifest.parent / line["audio_filepath"]) for line in lines]
    recordings = [each for each in recordings if each.duration >= 5.5]
    config = lhotse.FbankConfig(sampling_rate=recordings[0].sampling_rate)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("audio").mkdir()
        audio = audio_cases(recordings, config.frame_shift, True)
        results = [
            check(program, each) for each in [*audio, *feature_cases(recordings, config, True)]
        ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
