#!/usr/bin/env python3
"""Holds the error counts against jiwer's, and `english` against Whisper's English normaliser.

Build the target score_pairs first. On 1,000 seeded pairs, every count must equal jiwer's. For each
file that `headroom eval --json` has printed, the two normalisers' WERs must be within one point.
The status is 1 otherwise.
"""

import argparse
import json
import random
import subprocess
import sys
from pathlib import Path

import jiwer
from whisper_normalizer.english import EnglishTextNormalizer

Pair = tuple[str, str]
Counts = dict[str, int]

ROOT = Path(__file__).parents[2]
KINDS = ("substitutions", "deletions", "insertions")


def our_counts(program: Path, pairs: list[Pair], normalize: str) -> list[Counts]:
    lines = "".join(json.dumps({"text": a, "hypothesis": b}) + "\n" for a, b in pairs)
    done = subprocess.run(
        [program, normalize], input=lines, capture_output=True, text=True, check=True
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def jiwer_counts(reference: str, hypothesis: str) -> Counts:
    words = jiwer.process_words(reference, hypothesis)
    characters = jiwer.process_characters(reference, hypothesis)
    return {kind: getattr(words, kind) for kind in KINDS} | {
        "words": words.hits + words.substitutions + words.deletions,
        "character_errors": sum(getattr(characters, kind) for kind in KINDS),
    }


def seeded_pair(draw: random.Random) -> Pair:
    """Small vocabularies give many alignments with equally few errors, which is the hard case."""
    vocabulary = [f"{draw.choice('aéกไ好')}{n}" for n in range(draw.choice([2, 3, 10, 500]))]
    reference = draw.choices(vocabulary, k=draw.randint(0, draw.choice([5, 30, 150, 1500])))
    rate = draw.choice([0.05, 0.3, 1.0])
    hypothesis: list[str] = []
    for word in reference:
        wrong = draw.random() < rate
        hypothesis += draw.choices(vocabulary, k=draw.randint(0, 2)) if wrong else [word]
    hypothesis += draw.choices(vocabulary, k=draw.choice([0, 0, 0, 2]))
    return " ".join(reference), " ".join(hypothesis)


def counts_agree(program: Path) -> bool:
    draw = random.Random(1)
    pairs = [seeded_pair(draw) for _ in range(1000)]
    ours = our_counts(program, pairs, "none")
    same = sum(counts == jiwer_counts(*pair) for pair, counts in zip(pairs, ours, strict=True))
    errors = sum(counts[kind] for counts in ours for kind in KINDS)
    print(f"{same} of {len(pairs)} pairs have jiwer's counts; they hold {errors} word errors")
    return same == len(pairs)


def wer_of(name: str, all_counts: list[Counts]) -> float:
    errors = sum(counts[kind] for counts in all_counts for kind in KINDS)
    words = sum(counts["words"] for counts in all_counts)
    print(f"  {name}: WER {100 * errors / words:.2f}% ({errors} errors in {words} words)")
    return errors / words


def normalizers_agree(program: Path, evaluation: Path) -> bool:
    utterances = json.loads(evaluation.read_text())["utterances"]
    pairs = [(each["text"], each["hypothesis"]) for each in utterances]
    print(f"{evaluation}:")
    ours = {
        how: wer_of(how, our_counts(program, pairs, how)) for how in ("none", "basic", "english")
    }
    whisper = EnglishTextNormalizer()
    theirs = wer_of("Whisper's", [jiwer_counts(whisper(a), whisper(b)) for a, b in pairs])
    return abs(ours["english"] - theirs) <= 0.01


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evaluations", type=Path, nargs="*", metavar="EVAL.json")
    parser.add_argument("--program", type=Path, default=ROOT / "build/tests/score_pairs")
    arguments = parser.parse_args()
    results = [counts_agree(arguments.program)]
    results += [normalizers_agree(arguments.program, file) for file in arguments.evaluations]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
