"""Training rows that go straight from one author's wording to another's. Each function makes one target's rows."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from astrapop_lib.corpus.habits import Habits
from astrapop_lib.corpus.requests import Texts
from astrapop_lib.corpus.wordings import Wording, Writer


class Restyling(NamedTuple):
    source: str
    exemplars: Texts
    target: str


def from_wordings(shown: Sequence[Wording], asked: Sequence[Wording], rng: random.Random) -> list[Restyling]:
    """A new writer writes the exemplars and the targets. Another one words each source, more or less differently."""
    writer, rows = Writer(rng), []
    exemplars = tuple(map(writer.write, shown))
    for wording in asked:
        other, distance = Writer(rng), rng.choice([0.1, 0.5, 0.85, 1, 1, 1, 1])
        target = [writer.pick(slot) for slot in wording]
        source = [
            other.pick([option for option in slot if option != chosen] or slot) if rng.random() < distance else chosen
            for slot, chosen in zip(wording, target, strict=True)
        ]
        rows.append(Restyling(other.type(source), exemplars, writer.type(target)))
    return rows


def from_pairs(shown: Sequence[str], asked: Sequence[tuple[str, str]], rng: random.Random) -> list[Restyling]:
    """`asked` holds (someone else's version, the author's). Half of the time a side is given new typing habits."""

    def some_habits() -> Habits:
        return Habits.draw(rng.random() ** 2, rng) if rng.random() < 0.5 else Habits()

    habits = some_habits()
    exemplars = tuple(habits.apply(text, rng) for text in shown)
    return [Restyling(some_habits().apply(other, rng), exemplars, habits.apply(own, rng)) for other, own in asked]
