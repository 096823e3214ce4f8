"""How much of a text's meaning another text keeps, as a cosine between sentence embeddings."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from astrapop_lib import hardware
from astrapop_lib.hub import fetching
from astrapop_lib.progress import progress


class Meaning:
    def __init__(self, model_name: str, precision: hardware.Precision) -> None:
        from sentence_transformers import SentenceTransformer  # slow to import, and most lessons never need it

        options = {"dtype": hardware.dtype(precision), "attn_implementation": "eager"}
        with fetching(model_name):
            self.model = SentenceTransformer(model_name, device=str(hardware.device()), model_kwargs=options)

    def __call__(
        self, texts: Sequence[str], others: Sequence[str], on_texts: Callable[[int], object] = lambda count: None
    ) -> NDArray[np.float32]:
        """The cosine of each text with its partner. Each distinct text is embedded once."""
        distinct = sorted({*texts, *others}, key=lambda text: (len(text), text))
        vectors: dict[str, NDArray[np.float32]] = {}
        for start in range(0, len(distinct), 512):
            chunk = distinct[start : start + 512]
            embedded = self.model.encode(chunk, convert_to_tensor=True, show_progress_bar=False).float().cpu().numpy()
            vectors.update(zip(chunk, embedded / np.linalg.norm(embedded, axis=1, keepdims=True), strict=True))
            on_texts(len(chunk))
        return np.array([vectors[a] @ vectors[b] for a, b in zip(texts, others, strict=True)], dtype=np.float32)


def meaning_similarity(
    model_name: str, precision: hardware.Precision, texts: Sequence[str], others: Sequence[str]
) -> NDArray[np.float32]:
    """Load a model for one large comparison, and show its progress."""
    with progress("meaning", len({*texts, *others})) as bar:
        return Meaning(model_name, precision)(texts, others, bar.update)
