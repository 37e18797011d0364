#!/usr/bin/env python3
"""Writes tests/unit/interop/samples again: what torch.save makes of awkward tensors and objects."""

import argparse
import collections
import os
from pathlib import Path
from typing import Any

import torch

FOLDER = Path(__file__).resolve().parents[1] / "unit" / "interop" / "samples"


class Call:
    """Python's own reader would make this folder."""

    def __reduce__(self) -> tuple[Any, ...]:
        return os.mkdir, ("made-by-a-pickle",)


def main() -> None:
    grid = torch.arange(24.0).reshape(4, 6)
    steps = torch.tensor([-1.5, 0.0, 0.25, 96.0])
    model = collections.OrderedDict(
        grid=grid,
        transposed=grid.T,
        window=grid[1:3, 1::2],
        repeated=grid[3, :2].expand(2, 2),
        parameter=torch.nn.Parameter(grid[2]),
        empty=torch.zeros(0, 3),
        count=torch.tensor(7),
        half=steps.half(),
        bfloat=steps.bfloat16(),
        double=steps.double(),
        flags=torch.tensor([True, False, True]),
    )
    loop: list[Any] = []
    loop.append(loop)
    args = argparse.Namespace(rate=1e-3, big=-(2**40), huge=2**80, name="größe", on=True, off=None)
    saved = {"model": model, "args": args, "other": [Call(), Path("a"), {1, 2}, b"\xff", loop]}
    torch.save(saved, FOLDER / "zip.pt")
    torch.save(saved, FOLDER / "protocol-5.pt", pickle_protocol=5)
    torch.save(saved, FOLDER / "legacy.pt", _use_new_zipfile_serialization=False)


if __name__ == "__main__":
    main()
