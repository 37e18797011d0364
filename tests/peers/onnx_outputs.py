#!/usr/bin/env python3
"""Holds an ONNX export, in ONNX Runtime, against what headroom computed. The status is 1 if they
differ, or if ONNX's checker objects. The tests in tests/integration/onnx write both and run this.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from safetensors.numpy import load_file

LIMIT = 1e-4

Array = Any
Tensors = dict[str, Array]
Comparison = tuple[str, Array, Array]


class Part:
    """One file of the export. Like sherpa-onnx, it gives the inputs by their order."""

    def __init__(self, path: Path) -> None:
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self.session = onnxruntime.InferenceSession(path, options)
        self.inputs = self.session.get_inputs() + self.session.get_overridable_initializers()
        self.metadata = self.session.get_modelmeta().custom_metadata_map

    def __call__(self, *values: Array) -> list[Array]:
        given = {port.name: value for port, value in zip(self.inputs, values, strict=False)}
        return list(self.session.run(None, given))


def zeros(port: Any, batch: int) -> Array:
    shape = [batch if size == "N" else size for size in port.shape]
    return np.zeros(shape, np.int64 if "int64" in port.type else np.float32)


def log_softmax(x: Array) -> Array:
    return x - np.logaddexp.reduce(x.astype(np.float64), axis=-1, keepdims=True)


def padded(features: list[Array], value: float) -> Array:
    longest = max(map(len, features))
    rows = [np.pad(x, [(0, longest - len(x)), (0, 0)], constant_values=value) for x in features]
    return np.stack(rows)


class Encoder:
    """Takes and gives arrays [batch, frames, width], whatever its layout."""

    def __init__(self, path: Path) -> None:
        self.part, self.is_ctc = Part(path), path.name == "model.onnx"
        self.is_nemo = self.part.inputs[0].name == "audio_signal"

    def __call__(self, features: Array, *more: Array) -> list[Array]:
        if self.is_nemo:
            features = features.transpose(0, 2, 1)
        takes_samples = len(self.part.inputs[0].shape) == 2
        frames, *rest = self.part(features[..., 0] if takes_samples else features, *more)
        if self.is_ctc:
            return [frames if self.is_nemo else np.roll(frames, -1, -1), *rest]
        return [frames.transpose(0, 2, 1) if self.is_nemo else frames, *rest]

    def whole(self, features: list[Array]) -> list[Array]:
        counts = np.array([len(x) for x in features])
        *spread, frames, lengths = self(padded(features, np.nan), counts)
        found = [own[:length] for own, length in zip(frames, lengths, strict=True)]
        if spread and (factor := int(self.part.metadata.get("subsampling_factor", 0))):
            # What sherpa-onnx reads must be the frames in order, and all that there is room for.
            for read, own, given in zip(spread[0], found, features, strict=True):
                room = len(given) // factor
                np.testing.assert_array_equal(read[:room], own[np.arange(room) * len(own) // room])
                assert room >= len(own) or len(given) < 4 * factor
        return found

    def streamed(self, features: list[Array], window: int, shift: int) -> list[Array]:
        """Stream i begins i chunks late, so that a batch has streams of different ages."""
        ports = self.part.inputs[1 + self.is_nemo :]
        axes = [port.shape.index("N") for port in ports]
        states = [[zeros(port, 1) for port in ports] for _ in features]
        heard: list[list[Array]] = [[] for _ in features]
        for step in range(max(map(len, features)) // shift + len(features)):
            windows = {i: x[(step - i) * shift :][:window] for i, x in enumerate(features)}
            due = [i for i, x in windows.items() if i <= step and len(x) == window]
            if not due:
                continue
            old = [np.concatenate([states[i][n] for i in due], a) for n, a in enumerate(axes)]
            lengths = [np.full(len(due), window)] * self.is_nemo
            frames, *new = self(np.stack([windows[i] for i in due]), *lengths, *old)
            for row, i in enumerate(due):
                heard[i].append(frames[row])
                states[i] = [
                    x.take([row], axis) for x, axis in zip(new[self.is_nemo :], axes, strict=True)
                ]
        return [np.concatenate(chunks) for chunks in heard if chunks]


class Transducer:
    """Takes headroom's ids, in which the blank is last."""

    def __init__(self, folder: Path) -> None:
        self.decoder, self.joiner = Part(folder / "decoder.onnx"), Part(folder / "joiner.onnx")
        self.context = int(self.decoder.metadata.get("context_size", 0))
        self.blank = len((folder / "tokens.txt").read_bytes().splitlines()) - 1

    def predict(self, labels: list[int]) -> Array:
        """The predictor's output before each label, and after the last."""
        if self.context:
            ids = [-1] * (self.context - 1) + [0] + [label + 1 for label in labels]
            return self.decoder(np.lib.stride_tricks.sliding_window_view(ids, self.context))[0]
        states, outputs = [zeros(port, 2) for port in self.decoder.inputs[2:]], []
        for some in filter(None, ([self.blank], labels)):
            given = np.array([some, some], np.int32), np.full(2, len(some), np.int32)
            output, _, *states = self.decoder(*given, *states)
            outputs.append(output[1].T)
        return np.concatenate(outputs)

    def join(self, frame: Array, predicted: Array) -> Array:
        if self.context:
            return np.roll(self.joiner(frame[None], predicted[None])[0][0], -1)
        return self.joiner(frame[None, :, None], predicted[None, :, None])[0].flatten()

    def search(self, frames: Array, most: int, durations: Array) -> tuple[list[int], float]:
        labels: list[int] = []
        score, at, on_frame = 0.0, 0, 0
        while at < len(frames):
            logits = self.join(frames[at], self.predict(labels)[-1])
            tokens, lengths = logits[: self.blank + 1], logits[self.blank + 1 :]
            score += log_softmax(tokens).max() + (log_softmax(lengths).max() if len(lengths) else 0)
            skip = int(durations[lengths.argmax()]) if len(lengths) else 0
            emits = tokens.argmax() != self.blank
            labels += [int(tokens.argmax())] * int(emits)
            on_frame += 1
            if skip or not emits or on_frame == most:
                at, on_frame = at + max(skip, 1), 0
        return labels, score


def listed(ours: Tensors, name: str) -> list[Array]:
    return [ours[key] for key in sorted(ours) if key.startswith(name + " ")]


def ids_in(column: Array) -> list[int]:
    return [int(each) for each in column[:, 0]]


def compare_encoder(path: Path, ours: Tensors, copies: int) -> Iterator[Comparison]:
    encoder, features = Encoder(path), listed(ours, "features")
    expected = [
        log_softmax(x) if encoder.is_ctc else x.repeat(copies, 0) for x in listed(ours, "frames")
    ]
    metadata = encoder.part.metadata
    if encoder.is_ctc and "decode_chunk_len" in metadata:
        shapes = {port.name: port.shape for port in encoder.part.inputs}
        assert shapes["embed_states"] == ["N", 128, 3, 19], "sherpa-onnx takes no other shape"
    if window := metadata.get("T", metadata.get("window_size")):
        shift = int(metadata.get("decode_chunk_len", metadata.get("chunk_shift")))
        for found, whole in zip(
            encoder.streamed(features, int(window), shift), expected, strict=False
        ):
            yield "chunks", found, whole[: len(found)]
        return
    for first, end in [(0, len(features)), (1, 3), *((i, i + 1) for i in range(len(features)))]:
        for pair in zip(encoder.whole(features[first:end]), expected[first:end], strict=True):
            yield "frames", *pair


def compare_transducer(folder: Path, ours: Tensors) -> Iterator[Comparison]:
    transducer, most = Transducer(folder), int(ours["max_symbols"][0, 0])
    yield from compare_encoder(folder / "encoder.onnx", ours, most if transducer.context else 1)
    durations = ours.get("durations", np.zeros((0, 1)))[:, 0]
    for i, frames in enumerate(listed(ours, "frames")):
        yield "predictor", transducer.predict(ids_in(ours[f"tokens {i}"])), ours[f"predicted {i}"]
        labels, score = transducer.search(frames, most, durations)
        yield "labels", np.array(labels), ours[f"found {i}"][:, 0]
        steps = len(frames) + len(labels)
        yield "score of a step", np.array(score / steps), ours[f"score {i}"][0, 0] / steps


def compare_whisper(folder: Path, ours: Tensors) -> Iterator[Comparison]:
    encoder, decoder = Part(folder / "encoder.onnx"), Part(folder / "decoder.onnx")
    features, expected = listed(ours, "features"), listed(ours, "logits")
    tokens = np.array([ids_in(each) for each in listed(ours, "tokens")])
    for first, end in [(0, len(features)), (2, 3)]:
        sources = encoder(padded(features[first:end], 0).transpose(0, 2, 1))
        caches = [zeros(port, end - first) for port in decoder.inputs[1:3]]
        for at, until in [(0, 4), (4, 5), (5, tokens.shape[1])]:
            given = tokens[first:end, at:until]
            logits, *caches = decoder(given, *caches, *sources, np.array([at]))
            yield "logits", logits, np.stack(expected)[first:end, at:until]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path)
    parser.add_argument("expected", type=Path)
    given = parser.parse_args()
    ours = load_file(given.expected)
    if (given.export / "model.onnx").exists():
        comparisons = compare_encoder(given.export / "model.onnx", ours, 1)
    elif (given.export / "joiner.onnx").exists():
        comparisons = compare_transducer(given.export, ours)
    else:
        comparisons = compare_whisper(given.export, ours)
    errors = defaultdict(list)
    for name, found, expected in comparisons:
        fits = np.shape(found) == np.shape(expected)
        errors[name].append(np.abs(found - expected).max(initial=0) if fits else np.inf)
    print(", ".join(f"{name} {np.max(each):.1e}" for name, each in errors.items()))
    has_frames = errors.keys() & {"frames", "chunks", "logits"}
    return 0 if has_frames and all(np.max(each) <= LIMIT for each in errors.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
