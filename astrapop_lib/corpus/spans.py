"""Links, addresses, paths and code. A model sees a short stand-in for each, and so cannot misspell one."""

import re

_END = r"""[^\s<>`]*[^\s<>`.,;:!?"')\]*]"""  # up to the next space, less the sentence's punctuation
SPAN = re.compile(
    "|".join(
        [
            r"``.{1,500}?``|`[^`]{1,500}`|`",
            r"!?\[[^\[\]]{0,500}\]\((?:[^\s()]|\([^\s()]*\)){1,2000}\)",  # a Markdown link
            r"</?[A-Za-z][^<>]{0,2000}>|&\w{2,8};",  # HTML
            rf"\b(?:[a-z]{{2,8}}://|www\.){_END}",
            rf"(?<![\w/])(?:[~.]{{0,2}}/|[ru]/|[A-Z]:\\|@|#(?=[A-Za-z]))(?=\w){_END}",  # paths, handles and tags
            rf"(?<![\w.+@-])[\w.+@-]*\w\.[a-z]{{2,5}}\b(?:/{_END})?",  # e-mail addresses, hosts and files
            r"\b[^\W_]+_\w*[^\W_]\b",  # snake_case
        ]
    )
)


def hide_spans(text: str) -> tuple[str, list[str]]:
    """The text with `1`, `2`, ... in place of its spans, and the spans. Equal spans get the same number."""
    numbers: dict[str, int] = {}
    return SPAN.sub(lambda span: f"`{numbers.setdefault(span[0], len(numbers) + 1)}`", text), list(numbers)


def restore_spans(text: str, spans: list[str]) -> str:
    return re.sub(
        r"`(\d+)`", lambda number: spans[int(number[1]) - 1] if 0 < int(number[1]) <= len(spans) else "", text
    )
