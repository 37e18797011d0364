#!/usr/bin/env python3
"""Holds headroom's n-gram scores against KenLM's. The status is 1 if they differ.

KenLM's `lmplz` makes models of several orders from half of a text's lines, whole and pruned, and
its `query` scores all the lines. Both must be on PATH. Build the target ngram_scores first.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

LIMIT = 1e-4


def output_of(command: list[str], text: str) -> list[str]:
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    return result.stdout.splitlines()


def largest_difference(program: Path, lines: list[str], options: list[str]) -> float:
    training, text = ("".join(line + "\n" for line in some) for some in (lines[::2], lines))
    with tempfile.TemporaryDirectory() as folder:
        arpa = f"{folder}/model.arpa"
        output_of(
            ["lmplz", "-S", "200M", "--discount_fallback", "--arpa", arpa, *options], training
        )
        theirs = output_of(["query", "-v", "word", "-v", "sentence", arpa], text)
        ours = output_of([str(program), arpa], text)
    return max(
        abs(float(own) - float(cell.split()[-1]))
        for mine, other in zip(ours, theirs[: len(lines)], strict=True)
        for own, cell in zip(mine.split(), other.split("\t")[:-1], strict=True)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--program", type=Path, default=Path("build/tests/ngram_scores"))
    given = parser.parse_args()
    lines = [line for line in given.text.read_text().splitlines() if line.strip()]
    worst = 0.0
    for options in ("-o 2", "-o 3", "-o 5", "-o 4 --prune 0 1 1 2"):
        difference = largest_difference(given.program, lines, options.split())
        print(
            f"{options}: on {len(lines)} lines, a word's score differs by at most {difference:.1e}"
        )
        worst = max(worst, difference)
    return 0 if worst <= LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
