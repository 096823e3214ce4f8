import json
import math

import numpy as np
import pandas as pd
import pytest
import torch
from support import call
from transformers import AutoTokenizer

from astrapop_lib.config import EncoderSettings, RewardSettings
from astrapop_lib.corpus.requests import Request
from astrapop_lib.errors import UserError
from astrapop_lib.scorers.authors import AuthorEncoder, load_embedder
from astrapop_lib.scorers.reward import StyleReward
from astrapop_lib.training.encoder import held_out_recall, require_better_than_chance

SETS = [["omg no way"], ["Verily, it is so.", "We are of one mind."]]

# LUAR's interface: (authors, texts, tokens) in, one unnormalised vector per author out.
LUAR_STAND_IN = """
import torch
from transformers import PreTrainedConfig, PreTrainedModel

class Config(PreTrainedConfig):
    model_type = "luar_stand_in"

class Model(PreTrainedModel):
    config_class = Config

    def __init__(self, config):
        super().__init__(config)
        self.scale = torch.nn.Parameter(torch.ones(1))
        self.post_init()

    def forward(self, input_ids, attention_mask):
        authors, texts, tokens = input_ids.shape
        return self.scale * torch.tensor([[texts, attention_mask.sum()]] * authors).to(self.scale)
"""


def count_letters(sets):
    counts = np.array([["".join(texts).count(letter) for letter in "ab"] for texts in sets])
    return counts / np.linalg.norm(counts, axis=1, keepdims=True)


def test_the_reward_compares_with_each_authors_texts_and_the_originals_length(prompter):
    request = Request("a a a a", "a", ("ab",), source_texts=("a",), target_texts=("b",))
    terms = StyleReward(count_letters, prompter, RewardSettings()).terms([request] * 2, ["a a a a", "b b"])
    penalty = math.exp(0.25) - 1
    np.testing.assert_allclose(terms, [[0, 0, 0, 0], [1, 1, penalty, 2 - penalty]])


def test_scores_survive_loading_in_a_new_process_with_another_seed(tmp_path):
    encoder = AuthorEncoder(EncoderSettings(layers=1), "fp32")
    encoder.train().encode_texts(SETS[1])  # moves the batch norm's statistics
    encoder.save(tmp_path)
    script = f"""
import pathlib, torch
from astrapop_lib.config import EncoderSettings
from astrapop_lib.scorers.authors import load_embedder
torch.manual_seed(12345)
print(load_embedder(EncoderSettings(layers=1), "fp32", pathlib.Path({str(tmp_path)!r}))({SETS!r}).tolist())"""
    np.testing.assert_allclose(json.loads(call("python", "-c", script).stdout), encoder.embed(SETS), atol=1e-5)


def test_recall_is_per_author():
    rows = pd.DataFrame({"collection": "c", "author": list("xxxxyyyy"), "text": list("aaaabbba")})
    recall = held_out_recall(count_letters, rows)
    assert recall[["author", "recall", "chance"]].to_numpy().tolist() == [["x", 1, 0.5], ["y", 0.5, 0.5]]


def test_an_encoder_that_misses_most_authors_is_refused_though_its_mean_beats_chance():
    recall = pd.DataFrame({"collection": "voices", "recall": [1, 1, 0, 0, 0], "chance": 0.2})
    with pytest.raises(UserError, match="40% of the time, where chance is 20%, and is far below chance on 3 of 5"):
        require_better_than_chance(recall, 1.2)
    with pytest.raises(UserError, match="unseen voices 21% of the time"):
        require_better_than_chance(recall.assign(recall=0.21), 1.2)
    require_better_than_chance(recall.assign(recall=0.4), 1.2)


def test_the_published_luar_runs_only_when_its_code_is_trusted(tmp_path, monkeypatch):
    import torch
    from safetensors.torch import save_file

    folder = tmp_path / "luar"
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    AutoTokenizer.from_pretrained(EncoderSettings().backbone).save_pretrained(folder)
    (folder / "luar.py").write_text(LUAR_STAND_IN)
    config = {"model_type": "luar_stand_in", "auto_map": {"AutoConfig": "luar.Config", "AutoModel": "luar.Model"}}
    (folder / "config.json").write_text(json.dumps(config))
    save_file({"scale": torch.tensor([3.0])}, folder / "model.safetensors")
    with pytest.raises(UserError, match="trust_remote_code"):
        load_embedder(EncoderSettings(published=str(folder)), "fp32", tmp_path)
    settings = EncoderSettings(published=str(folder), trust_remote_code=True, max_tokens=4)
    np.testing.assert_allclose(load_embedder(settings, "fp32", tmp_path)(SETS), [[17**-0.5, 4 * 17**-0.5]] * 2, 1e-5)


def test_an_encoder_saved_as_an_adapter_loads_to_the_same_embeddings(tmp_path):
    settings, texts = EncoderSettings(layers=1, rank=2), [["ok then"], ["Indeed.", "It is so."]]
    encoder = AuthorEncoder(settings, "fp32")
    for name, weight in encoder.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.1)
    encoder.save(tmp_path)
    assert (tmp_path / "encoder.safetensors").stat().st_size < 1e6
    assert load_embedder(settings, "fp32", tmp_path)(texts) == pytest.approx(encoder.embed(texts), abs=1e-4)
