"""Model-written messages with alternative wordings, and invented writers who choose among them.

In `{I think|pretty sure} it {will|is gonna} rain.`, every combination says the same. Options run from formal to casual.
"""

import functools
import random
import re
from collections import defaultdict
from collections.abc import Sequence

from astrapop_lib.corpus.habits import Habits
from astrapop_lib.corpus.spans import hide_spans
from astrapop_lib.resources import resource

Wording = tuple[tuple[str, ...], ...]  # slots, of which the fixed text has one option


def parse_wording(line: str) -> Wording:
    return tuple(tuple(slot.split("|")) for slot in re.split("[{}]", line) if slot)


@functools.cache
def load_wordings() -> list[Wording]:
    files = sorted((resource("data") / "wordings").glob("*.txt"))
    return [parse_wording(line) for path in files for line in path.read_text(encoding="utf-8").splitlines()]


def render(options: Sequence[str]) -> str:
    """Join one option per slot, with a capital at the start of each sentence and stand-ins for links."""
    text = hide_spans(" ".join("".join(options).split()))[0]
    return re.sub(r"""(?:^|(?<=[^.][.!?] ))[*"]*[a-z](?![A-Z])""", lambda start: start[0].upper(), text)


@functools.cache
def _parts(option: str) -> tuple[str, ...]:
    """What a writer can be fond of: an option's words and marks, and neighbouring pairs of them."""
    tokens = re.findall(r"[\w']+|[^\w\s]+", option.lower())
    return (*tokens, *map(" ".join, zip(tokens, tokens[1:], strict=False))) or ("",)


class Writer:
    """An invented author: a level of formality, a taste in words, and a tendency to repeat their own."""

    def __init__(self, rng: random.Random) -> None:
        self.rng, self.casual = rng, rng.betavariate(1.6, 1.3)
        self.habits = Habits.draw(self.casual**3 if rng.random() < 0.7 else rng.random(), rng)
        self.taste: dict[str, float] = defaultdict(lambda: rng.gauss(0, 1))
        self.used: set[str] = set()

    def _liking(self, option: str, casual: float) -> float:
        parts = _parts(option)
        taste = sum(self.taste[part] for part in parts) / len(parts) ** 0.5
        familiar = sum(part in self.used for part in parts) / (len(parts) + 0.5)
        return 0.6 * taste + 2.5 * familiar - 2.5 * (casual - self.casual) ** 2 + self.rng.gauss(0, 0.3)

    def pick(self, slot: Sequence[str]) -> str:
        places = {option: (place + 0.5) / len(slot) for place, option in enumerate(slot)}
        return max(places, key=lambda option: self._liking(option, places[option]))

    def type(self, options: Sequence[str]) -> str:
        return self.habits.apply(render(options), self.rng)

    def write(self, wording: Wording) -> str:
        """A message of the writer's own, whose words they are then likelier to use again."""
        options = [self.pick(slot) for slot in wording]
        self.used.update(_parts("".join(options)), [""] if "" in options else [])
        return self.type(options)
