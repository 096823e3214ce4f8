"""The teacher's prompt, and its replies on disk."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from astrapop_lib import fingerprint
from astrapop_lib.storage import read_json, write_json


def teacher_prompt(text: str) -> str:
    return f"Passage: {text}\n\nParaphrase the passage in a simple neutral style.\n\nRewrite:"


@dataclass(frozen=True)
class Reply:
    text: str
    complete: bool = True  # false if it ran into the token limit


@dataclass(frozen=True)
class ReplyCache:
    """One file per reply, keyed by the prompt and by `teacher`: the endpoint, model and sampling settings."""

    folder: Path
    teacher: Mapping[str, object]

    def _path(self, prompt: str) -> Path:
        return self.folder / f"{fingerprint.of_value([self.teacher, prompt])}.json"

    def missing(self, prompts: list[str]) -> list[str]:
        return [prompt for prompt in dict.fromkeys(prompts) if not self._path(prompt).is_file()]

    def read(self, prompt: str) -> Reply:
        return Reply(**read_json(self._path(prompt)))

    def write(self, prompt: str, reply: Reply) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_json(self._path(prompt), asdict(reply))
