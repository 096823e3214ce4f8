"""The independent judge: classical stylometry, which shares nothing with the reward and has no settings."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from sklearn.pipeline import make_union
from sklearn.preprocessing import normalize


def function_words(text: str) -> list[str]:
    """Function words and punctuation as written; of any other word, only whether it is capitalised."""
    tokens = re.findall(r"\w+|[^\w\s]", text)
    masked = [
        t if t.lower() in ENGLISH_STOP_WORDS or not t.isalnum() else "Word" if t[0].isupper() else "word"
        for t in tokens
    ]
    return ["<start>", *masked, "<end>"]


class Judge:
    """Embeds a set of texts as the way in which its n-grams differ from those of the average text."""

    def __init__(self, texts: Sequence[str]) -> None:
        common = {"lowercase": False, "sublinear_tf": True, "max_features": 2000}
        characters = TfidfVectorizer(analyzer="char", ngram_range=(1, 3), **common)
        words = TfidfVectorizer(tokenizer=function_words, token_pattern=None, ngram_range=(1, 2), **common)
        self.features = make_union(characters, words)
        self.centre = np.asarray(self.features.fit_transform(texts).mean(0))

    def embed(self, sets: Sequence[Sequence[str]]) -> NDArray[np.float32]:
        index = {text: i for i, text in enumerate(dict.fromkeys(text for texts in sets for text in texts))}
        rows = self.features.transform(list(index))
        means = [np.asarray(rows[[index[text] for text in texts]].mean(0)) for texts in sets]
        return np.asarray(normalize(np.concatenate(means) - self.centre), dtype=np.float32)


def fit_judges(corpus: pd.DataFrame) -> dict[str, Judge]:
    """One judge per collection, from the original texts of its training authors alone."""
    train = corpus[corpus["split"] == "train"]
    return {str(name): Judge(group["text"].tolist()) for name, group in train.groupby("collection")}
