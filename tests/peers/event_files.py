#!/usr/bin/env python3
"""Holds a run's event files against the real TensorBoard, through a kill and a resume.

Its Python reader, and a server that was started before the resume, must each give every step once,
with the values of metrics.jsonl and validation.jsonl. The reader must also give the commonest
errors as text. The status is 1 otherwise.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

Scalars = list[tuple[int, float]]
Reader = Callable[[str], Scalars]

ROOT = Path(__file__).parents[2]
TAGS: dict[str, tuple[str | int, ...]] = {
    "train/loss": ("metrics", "loss"),
    "train/lr": ("metrics", "lr"),
    "time/step_seconds": ("metrics", "step_seconds"),  # It differs in a step that is repeated.
    "memory/peak_bytes": ("metrics", "peak_bytes"),
    "validation/wer": ("validation", "wer"),
    "validation/normalized_wer": ("validation", "normalized_wer"),
    "validation/deletions": ("validation", "normalized", "deletions"),
    "validation/held-out.jsonl (2)/loss": ("validation", "sets", 1, "loss"),
}


def recorded(run: Path, tag: str) -> Scalars:
    file, *keys = TAGS[tag]
    lines = map(json.loads, (run / f"{file}.jsonl").read_text().splitlines())
    return [(line["step"], float(np.float32(reduce(getitem, keys, line)))) for line in lines]


def library(run: Path) -> Reader:
    events = EventAccumulator(str(run / "tensorboard"), size_guidance={"scalars": 0}).Reload()
    return lambda tag: [(event.step, event.value) for event in events.Scalars(tag)]


def has_confusions(run: Path) -> bool:
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    last = json.loads((run / "validation.jsonl").read_text().splitlines()[-1])
    text = events.Tensors("validation/confusions")[-1].tensor_proto.string_val[0].decode()
    shown = "validation/confusions" in events.PluginTagToContent("text")
    same = shown and all(each["reference"] in text for each in last["normalized"]["confusions"])
    print(f"The commonest errors: {'there, as text' if same else 'missing'}")
    return same


@contextmanager
def server(run: Path, fast: bool) -> Iterator[Reader]:
    command = [sys.executable, "-m", "tensorboard.main", f"--logdir={run / 'tensorboard'}"]
    command += ["--host=127.0.0.1", "--port=0", "--reload_interval=1"]
    command += [f"--load_fast={str(fast).lower()}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr is not None
            addresses = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in process.stderr)
            address = next(filter(None, addresses))[0]
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def read(tag: str) -> Scalars:
                url = f"{address}/data/plugin/scalars/scalars?run=.&tag={urllib.parse.quote(tag)}"
                try:
                    points = json.load(opener.open(url, timeout=60))
                except urllib.error.HTTPError:  # It has not read the tag yet.
                    return []
                return [(step, float(np.float32(value))) for _, step, value in points]

            yield read
        finally:
            process.terminate()
            process.communicate(timeout=60)  # It cannot exit once its pipe is closed.


def agrees(name: str, read: Reader, run: Path, patience: float = 0) -> bool:
    deadline = time.monotonic() + patience
    while (wrong := [tag for tag in TAGS if read(tag) != recorded(run, tag)]) and (
        time.monotonic() < deadline
    ):
        time.sleep(0.5)
    steps = len(recorded(run, "train/loss"))
    print(f"{name}, {steps} steps: {f'differs in {wrong}' if wrong else 'the same'}")
    return not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/headroom")
    program = parser.parse_args().program
    data = ROOT / "launch/demo-data/held-out.jsonl"
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        train = [program, "train", "tiny-tdt", f"data.train={data}"]
        train += ["batch.seconds=5", "device=cpu"]
        base = Path(scratch, "base")
        subprocess.run([*train, "train.steps=1", f"--out={base}"], capture_output=True, check=True)
        train += [f"model.init={base}", f"data.valid=[{data}, {data}]", "train.steps=20"]
        train += ["validation.every_steps=10", "drill.kill=0@17", f"--out={run}"]
        if subprocess.run(train, capture_output=True, check=False).returncode >= 0:
            sys.exit("the drill did not kill the run")
        with server(run, fast=True) as fast, server(run, fast=False) as slow:
            servers = {"the data server": fast, "the Python server": slow}
            results = [agrees(name, read, run, 60) for name, read in servers.items()]
            subprocess.run(train, capture_output=True, check=True)
            results += [agrees(name, read, run, 60) for name, read in servers.items()]
        results.append(agrees("EventAccumulator", library(run), run))
        results.append(has_confusions(run))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
