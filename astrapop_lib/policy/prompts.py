"""Turn texts into token ids. Every stage builds its prompts here, so all of them agree."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from transformers import PreTrainedTokenizerBase

from astrapop_lib.errors import UserError

Ids = tuple[int, ...]

_MARKER = re.compile(r"(\[/?(?:SRC|REF)\])")


@dataclass(frozen=True)
class Prompt:
    """`shared` is the part that many rows have in common (the exemplars and `[SRC]`); `own` is the rest."""

    shared: Ids
    own: Ids
    contrast: Ids = ()  # another `shared`, for guidance to steer away from

    @property
    def ids(self) -> Ids:
        return self.shared + self.own


@dataclass(frozen=True)
class Example:
    prompt: Prompt
    completion: Ids


class Prompter:
    """Builds `[REF]exemplar[/REF]...[SRC]source[/SRC]` within a limit on the prompt's length."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, limit: int) -> None:
        self.tokenizer, self.limit = tokenizer, limit
        self.end: int = tokenizer.eos_token_id
        self.start: int = self.end if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        self._ids = functools.lru_cache(maxsize=4096)(self._tokenise)  # exemplars recur in row after row
        self.markers = {name: (self._ids(f"[{name}]"), self._ids(f"[/{name}]")) for name in ("SRC", "REF")}

    def _tokenise(self, text: str) -> Ids:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))

    def encode(self, text: str) -> Ids:
        """Text stays text: a marker in it is spelt letter by letter, and a special token is not special."""
        parts = [piece for i, part in enumerate(_MARKER.split(text)) for piece in (part if i % 2 else [part])]
        return tuple(token for part in parts for token in self._ids(part))

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(ids), skip_special_tokens=True)).strip()

    def _exemplars(self, texts: Sequence[str], room: int) -> Ids:
        opening, closing = self.markers["REF"]
        fitted = _shrink([self.encode(text) for text in texts], room, len(opening + closing))
        return tuple(token for ids in fitted for token in opening + ids + closing)

    def prompt(self, source: str, exemplars: Sequence[str] = (), edits: int | None = None) -> Prompt:
        """The source is never cut. If the prompt is too long, the longest exemplars lose their ends.

        A one-hop model is also told how much to edit, as `[3]` after the source.
        """
        opening, closing = self.markers["SRC"]
        own = self.encode(source) + closing + (() if edits is None else self._ids(f"[{edits}]"))
        if (needed := 1 + len(opening) + len(own)) > self.limit:
            raise UserError(f"{source[:40]!r}... needs {needed} tokens; policy.max_prompt_tokens is {self.limit}.")
        return Prompt((self.start, *self._exemplars(exemplars, self.limit - needed), *opening), own)

    def completion(self, text: str) -> Ids:
        """Tokenised apart from the prompt, never cut, and closed by exactly one end token."""
        return (*self.encode(text.removesuffix(self.tokenizer.eos_token)), self.end)


def _shrink(texts: list[Ids], room: int, overhead: int) -> list[Ids]:
    """Cut texts to the greatest common length that fits, and drop the last ones if even one token each does not."""
    texts = texts[: room // (overhead + 1)]
    length = min(room, max(map(len, texts), default=0))
    while sum(min(len(ids), length) + overhead for ids in texts) > room:
        length -= 1
    return [ids[:length] for ids in texts]
