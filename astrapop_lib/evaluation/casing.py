"""A control with no model: it copies the target's casing and punctuation, and changes no word."""

import re
from collections import Counter
from collections.abc import Sequence

_SENTENCE_START = re.compile(r"(?:^|(?<=[.!?] ))[A-Za-z]")
_ENDING = re.compile(r"[.!…]*$")


def copy_casing(text: str, like: Sequence[str]) -> str:
    """Each habit follows the majority of the target's texts."""
    target = "\n".join(like)

    def more(this: str, that: str) -> bool:
        return len(re.findall(this, target)) > len(re.findall(that, target))

    starts = [letter for sample in like for letter in _SENTENCE_START.findall(sample)]
    if sum(map(str.islower, starts)) > len(starts) / 2:
        text = text.lower()
    else:
        text = _SENTENCE_START.sub(lambda letter: letter[0].upper(), text)
    text = re.sub(r"\b[iI]\b(?!\.)", "i" if more(r"\bi\b", r"\bI\b") else "I", text)
    apostrophe = (
        "" if more(r"(?i)\b(dont|cant|im|didnt|thats|ive|isnt)\b", r"\w['’]\w") else "’" if more("’", "'") else "'"
    )
    text = re.sub(r"(?<=\w)['’](?=\w)", apostrophe, text)
    if target.count(",") < len(target.split()) / 100:
        text = text.replace(", ", " ")
    endings = Counter(_ENDING.findall(sample)[0] for sample in like if not sample.endswith("?"))
    return text if text.endswith("?") or not endings else text.rstrip(".!…") + endings.most_common(1)[0][0]
