"""How a command is wrapped on its way to a node: the guard, the login environment, and programs sent as text."""

import re
import shlex
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

from clusterhub.nccl.disclosure import LOGIN_IN_URL, open_to_members

HEARTBEAT_SECONDS = 2.0
PATIENCE_SECONDS = 30
"""How long a node goes on without a heartbeat."""

# The script arrives on standard input, so this one line is all that the account's own shell has to understand.
GUARD_COMMAND = f'bash -c \'IFS= read -r -d "" -t {PATIENCE_SECONDS} script && eval "$script"\' clusterhub-guard'


@cache
def source(name: str, package: str = "clusterhub.nccl.on_node") -> str:
    return (files(package) / name).read_text()


def script(name: str, *arguments: str) -> list[str]:
    return ["bash", "-c", source(f"{name}.sh"), name, *arguments]


def guard_input(argv: Sequence[str], token: str, seconds: float, patience: int = PATIENCE_SECONDS) -> bytes:
    """What to send to GUARD_COMMAND first, for it to run `argv`."""
    call = shlex.join(["guard", token, str(round(seconds)), str(patience), *argv])
    return f"{source('guard.sh')}\n{call}\0".encode()


def in_login(argv: Sequence[str], *, sift: bool = False) -> list[str]:
    """With `sift`, NCCL's INFO log is cut down on the node to what a verdict reads."""
    return script("login", "sift" if sift else "whole", *argv)


def with_env(env: Mapping[str, str], argv: Sequence[str]) -> list[str]:
    return ["env", *(f"{name}={value}" for name, value in env.items()), *argv] if env else list(argv)


def python_program(python: str, main: str, *modules: str) -> tuple[list[str], str]:
    """A command, and the first line to send it, that call `main()` of an on_node module with the others importable."""
    sources = {name: source(f"{name.rpartition('.')[2]}.py", name.rpartition(".")[0]) for name in (main, *modules)}
    program = f"{source('loader.py')}\nrun({sources!a}, {main!r})"
    # Unbuffered, so that later lines stay in the pipe for the program to read.
    return [python, "-u", "-Wignore", "-c", "exec(open(0, 'rb', 0, closefd=False).readline())"], f"exec({program!a})"


def shown(argv: Sequence[str]) -> str:
    """The command for the record, as one would type it in a login shell: without the wrappers, and without secrets."""
    words = list(argv)
    while source("login.sh") in words:
        start = words.index(source("login.sh")) - 2
        del words[start : start + len(in_login([]))]
    return shlex.join(map(redacted, words))


def redacted(text: str) -> str:
    """Viewers read commands and logs, so only NCCL's settings and search paths keep their values."""
    assignment = re.match(r"(\w+)=", text)
    if assignment and not open_to_members(assignment[1], text[assignment.end() :]):
        return f"{assignment[0]}***"
    return LOGIN_IN_URL.sub("***", text)
