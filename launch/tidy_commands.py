"""usage: tidy_commands.py BUILD OUT FILE...

Writes OUT/compile_commands.json for clang-tidy: one command for each FILE that the C++ compiler
builds, however many times it does. Prints those files, largest first to keep all cores busy.
"""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

# Warnings are the compiler's job. The others are tuning that clang may refuse.
DROPPED = re.compile(r"-W.*|-f(?!openmp$).*|--param.*|-mprefer.*")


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
    """A unity build's files are checked one by one, which shows that each compiles alone too."""
    if unit.parent.name != "Unity":
        return [unit.resolve()]
    names = re.findall(r'^#include "(.*)"$', unit.read_text(), re.MULTILINE)
    return [(unit.parent / name).resolve() for name in names]


def main(build: str, out: str, *files: str) -> None:
    wanted = {Path(file).resolve() for file in files if file.endswith(".cpp")}
    commands: dict[Path, dict[str, object]] = {}
    flags: list[str] = []
    for entry in json.loads(Path(build, "compile_commands.json").read_text()):
        unit = entry["file"]
        compiler, *arguments = shlex.split(entry.pop("command"))
        if "nvcc" in Path(compiler).name:
            continue
        for file in wanted.intersection(sources_of(Path(unit))).difference(commands):
            flags = flags or library_flags(compiler)
            kept = [each for each in arguments if each != unit and not DROPPED.fullmatch(each)]
            command = [compiler, *kept, *flags, "-w", str(file)]
            commands[file] = {**entry, "file": str(file), "arguments": command}
    Path(out).mkdir(exist_ok=True)
    Path(out, "compile_commands.json").write_text(json.dumps(list(commands.values())))
    for file in sorted(commands, key=lambda file: -file.stat().st_size):
        print(commands[file]["file"])


if __name__ == "__main__":
    main(*sys.argv[1:])
