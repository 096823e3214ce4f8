"""How much of a text's meaning another text keeps, as a cosine between sentence embeddings."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from astrapop_lib import hardware
from astrapop_lib.progress import progress


def meaning_similarity(
    model_name: str, precision: hardware.Precision, texts: Sequence[str], others: Sequence[str]
) -> NDArray[np.float32]:
    """The cosine of each text with its partner. Each distinct text is embedded once."""
    from sentence_transformers import SentenceTransformer  # slow to import, and most lessons never need it

    options = {"dtype": hardware.dtype(precision), "attn_implementation": "eager"}
    model = SentenceTransformer(model_name, device=str(hardware.device()), model_kwargs=options)
    distinct = sorted({*texts, *others}, key=lambda text: (len(text), text))
    vectors: dict[str, NDArray[np.float32]] = {}
    with progress("meaning", len(distinct)) as bar:
        for start in range(0, len(distinct), 512):
            chunk = distinct[start : start + 512]
            embedded = model.encode(chunk, convert_to_tensor=True, show_progress_bar=False).float().cpu().numpy()
            vectors.update(zip(chunk, embedded / np.linalg.norm(embedded, axis=1, keepdims=True), strict=True))
            bar.update(len(chunk))
    return np.array([vectors[a] @ vectors[b] for a, b in zip(texts, others, strict=True)], dtype=np.float32)
