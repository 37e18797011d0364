"""usage: tidy_commands.py BUILD OUT (units | alone) FILE...

Writes OUT/compile_commands.json for clang-tidy, with one command for each FILE that the C++
compiler builds. With `units`, the files of a unity build are checked together, as it compiles
them, which is several times faster. With `alone`, each must also compile by itself.

Prints two lines for each file to check: its path, and the file to create if it passes. That name is
a hash of all that the check reads, so whatever has passed before is left out.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

# Warnings are the compiler's job. The others are tuning that clang may refuse.
DROPPED = re.compile(r"-W.*|-f(?!openmp$).*|--param.*|-mprefer.*|-c")
# These choose the checks and the version of clang-tidy.
SETTINGS = [
    *Path("tests").rglob(".clang-tidy"),
    *map(Path, [".clang-tidy", "launch/setup", "tests/lint", __file__]),
]


@dataclass
class Command:
    file: Path
    directory: str
    compiler: str
    flags: list[str]


@cache
def library_flags(compiler: str) -> list[str]:
    """Makes clang read the standard library and omp.h that the compiler itself uses."""
    command = [compiler, "-xc++", "-E", "-v", "/dev/null"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    folders = re.findall(r"^ (/\S+)$", log, re.MULTILINE)
    # GCC's own limits.h would hide the C library's from clang.
    folders.sort(key=lambda folder: Path(folder, "omp.h").exists() or folder.endswith("-fixed"))
    return [
        "-nostdlibinc",
        *(f"-isystem{folder}" for folder in folders if "/c++" in folder),
        # After clang's own headers, which must win for the intrinsics.
        *(f"-idirafter{folder}" for folder in folders if "/c++" not in folder),
    ]


def sources_of(unit: Path) -> list[Path]:
    if unit.parent.name != "Unity":
        return [unit.resolve()]
    names = re.findall(r'^#include "(.*)"$', unit.read_text(), re.MULTILINE)
    return [(unit.parent / name).resolve() for name in names]


def commands_for(wanted: set[Path], build: Path, alone: bool) -> list[Command]:
    commands = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = entry["file"]
        compiler, *arguments = shlex.split(entry["command"])
        sources = wanted.intersection(sources_of(Path(unit)))
        if "nvcc" in Path(compiler).name or not sources:
            continue
        wanted = wanted - sources  # The build compiles some files several times.
        del arguments[arguments.index("-o") : arguments.index("-o") + 2]
        flags = [each for each in arguments if each != unit and not DROPPED.fullmatch(each)]
        has_own_checks = any(file.with_name(".clang-tidy").exists() for file in sources)
        for file in sources if alone or has_own_checks else [Path(unit)]:
            commands.append(Command(file, entry["directory"], compiler, flags))
    return commands


@cache
def hash_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def fingerprint(command: Command) -> str:
    listing = [command.compiler, *command.flags, "-M", str(command.file)]
    rule = subprocess.run(
        listing, cwd=command.directory, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    inputs = [Path(command.directory, name) for name in shlex.split(rule.replace("\\\n", ""))[1:]]
    parts = [*listing, *(hash_of(file) for file in SETTINGS + inputs)]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def main(build: str, out: str, mode: str, *files: str) -> None:
    wanted = {Path(file).resolve() for file in files if file.endswith(".cpp")}
    commands = commands_for(wanted, Path(build), mode == "alone")
    # The largest go first, to keep all cores busy to the end.
    commands.sort(key=lambda each: -sum(file.stat().st_size for file in sources_of(each.file)))
    database = [
        {
            "file": str(each.file),
            "directory": each.directory,
            "arguments": [
                each.compiler,
                *each.flags,
                *library_flags(each.compiler),
                "-w",
                str(each.file),
            ],
        }
        for each in commands
    ]
    Path(out).mkdir(exist_ok=True)
    Path(out, "compile_commands.json").write_text(json.dumps(database))

    passed = Path(os.environ["HEADROOM_DEPS"], "cache", "tidy")
    passed.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for command, name in zip(commands, pool.map(fingerprint, commands), strict=True):
            if not (passed / name).exists():
                print(command.file, passed / name, sep="\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
