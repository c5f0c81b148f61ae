"""Python imports this as it starts. It notes what a hook's own code reads, and which of its lines run."""

from __future__ import annotations

import atexit
import dis
import json
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from types import CodeType, FrameType
from typing import Any

FINDINGS = os.environ["HOOKTRACE_FINDINGS"]
START = os.getcwd()
HERE = os.path.dirname(__file__)
LIBRARIES = (os.path.dirname(os.__file__), HERE, "<frozen")

noted: set[tuple[str, ...]] = set()
reached: set[tuple[str, int]] = set()
last_lines: deque[tuple[str, int]] = deque(maxlen=6)


def write(*words: str) -> None:
    with open(FINDINGS, "a", encoding="utf-8", errors="replace") as findings:
        findings.write("\t".join(words) + "\n")


def note(*words: str) -> None:
    if words not in noted and all(word.isprintable() for word in words):
        noted.add(words)
        write(*words)


def is_own(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return not file.startswith(LIBRARIES) and "/site-packages/" not in file and "/dist-packages/" not in file


def is_asked_by_own_code(*passing: str) -> bool:
    """`passing` are the modules that only hand a question on."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__name__") in passing:
        frame = frame.f_back
    return frame is not None and is_own(frame)


class Text(str):
    """A string of the hook's input, which may be taken for an object."""

    path: tuple[str, ...] = ()

    def __getattr__(self, name: str) -> Any:
        if name in ("get", "items", "keys"):
            return lambda key=name, *_: self[key]
        raise AttributeError(f"'str' object has no attribute {name!r}")

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            note(*self.path, key)
        return str.__getitem__(self, key)


class Fields(dict):  # type: ignore[type-arg]
    """An object of the hook's input, or a row of the transcript."""

    path: tuple[str, ...] = ()

    def read(self, key: object) -> None:
        if isinstance(key, str):
            note(*self.path, key)

    def __getitem__(self, key: object) -> Any:
        self.read(key)
        return dict.__getitem__(self, key)

    def __contains__(self, key: object) -> bool:
        self.read(key)
        return dict.__contains__(self, key)

    def get(self, key: object, default: Any = None) -> Any:
        self.read(key)
        return dict.get(self, key, default)


def watched(value: Any, path: tuple[str, ...]) -> Any:
    copy: Fields | Text
    if isinstance(value, dict):
        copy = Fields({key: watched(item, (*path, key)) for key, item in value.items()})
    elif isinstance(value, str):
        copy = Text(value)
    else:
        return value
    copy.path = path
    return copy


def watch_json() -> None:
    decode = json.JSONDecoder.raw_decode

    def raw_decode(self: json.JSONDecoder, s: str, idx: int = 0) -> tuple[Any, int]:
        value, end = decode(self, s, idx)
        if isinstance(value, dict) and {"hook_event_name", "session_id"} <= value.keys():
            value = watched(value, ("field",))
        elif isinstance(value, dict) and {"timestamp", "type", "payload"} <= value.keys():
            value = Fields(value)
            value.path = ("row",)
        return value, end

    json.JSONDecoder.raw_decode = raw_decode  # type: ignore[method-assign]


def watch_variables() -> None:
    kind: Any = type(os.environ)
    look_up = kind.__getitem__

    def get(self: Any, name: Any) -> Any:
        try:
            return look_up(self, name)
        except KeyError:
            if isinstance(name, str) and is_asked_by_own_code("os", "collections.abc"):
                note("unset", name)
            raise

    kind.__getitem__ = get


class MissingModules:
    """Last among the finders, it is asked only for what the others did not find."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        machinery = ("importlib", "importlib._bootstrap", "_frozen_importlib", "importlib.util")
        # A standard module that is missing is as a rule one for another system.
        if is_asked_by_own_code(*machinery) and name not in getattr(sys, "stdlib_module_names", ()):
            note("module", name)


def lines_of(code: CodeType) -> Iterator[int]:
    yield from (line for _, line in dis.findlinestarts(code) if line)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from lines_of(inner)


def follow(frame: FrameType, event: str, _: object) -> Callable[..., Any] | None:
    if not is_own(frame):
        return None
    file = frame.f_code.co_filename
    if event == "call" and frame.f_code.co_name == "<module>":
        if file in ("<stdin>", "<string>") and frame.f_back is None:
            note("inline", "Python")
        note("source", os.path.join(START, file))
        note("code", os.path.join(START, file), *map(str, lines_of(frame.f_code)))
    if event == "line":
        last_lines.append((file, frame.f_lineno))
        if (file, frame.f_lineno) not in reached:
            reached.add((file, frame.f_lineno))
            note("ran", os.path.join(START, file), str(frame.f_lineno))
    return follow


def finish() -> None:
    sys.settrace(None)
    for file, line in list(last_lines):
        if not file.startswith("<"):
            write("line", os.path.join(START, file), str(line))


def run_the_systems_own() -> None:
    spec = PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != HERE])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


run_the_systems_own()
watch_json()
watch_variables()
sys.meta_path.append(MissingModules)
atexit.register(finish)
threading.settrace(follow)
sys.settrace(follow)
