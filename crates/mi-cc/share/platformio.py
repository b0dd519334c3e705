"""Builds a PlatformIO project with this toolchain: `extra_scripts = pre:FOLDER/platformio.py`."""

import inspect
import shlex
from collections.abc import Callable
from pathlib import Path

from SCons.Environment import Base
from SCons.Script import DefaultEnvironment

Spawn = Callable[[str, Callable[[str], str], str, list[str], dict[str, str]], int]

environment: Base = DefaultEnvironment()
# SCons gives a script no `__file__`.
folder: Path = Path(inspect.getfile(lambda: None)).resolve().parent
original: Spawn = environment["SPAWN"]


def spawn(shell: str, escape: Callable[[str], str], program: str, words: list[str], variables: dict[str, str]) -> int:
    """The platform sets its compiler after this script has run, so each command is changed as it starts."""
    if words[0] in ("avr-gcc", "avr-g++"):
        words = [shlex.quote(str(folder / "bin/mi-cc")), "--for", *words]
    return original(shell, escape, program, words, variables)


environment.Replace(SPAWN=spawn)
