import pytest
import torch

from astrapop_lib import hardware
from astrapop_lib.config import flatten, load_settings, profiles
from astrapop_lib.errors import UserError
from astrapop_lib.pipeline import parse_lessons


def test_the_profiles_load_and_run_no_remote_code_or_api():
    assert set(profiles()) == {"smoke", "laptop", "shipped", "gpu", "paper"}
    for settings in map(load_settings, profiles()):
        assert settings.teacher.kind == "shipped" and not settings.encoder.trust_remote_code


def test_the_paper_profile_has_the_published_values():
    paper = load_settings("paper")
    stages = [paper.paraphraser, paper.sft, paper.dpo, paper.cpo]
    assert [(s.rate, s.batch * s.accumulate, s.epochs) for s in stages] == [(5e-5, 32, 6)] * 2 + [(2e-6, 32, 6)] * 2
    preference = {"optimizer": "rmsprop", "warmup": 150, "checks": 3, "keep": "best"}
    published = {
        "policy": {"model": "meta-llama/Llama-2-7b-hf", "exemplars": 5},
        "lora": {"rank": 16, "alpha": 32, "dropout": 0.05, "modules": ["q_proj", "v_proj"], "skip": 0},
        "sampling": {"max_new_tokens": 128},
        "teacher": {"api_model": "gpt-3.5-turbo", "temperature": 0.7},
        "encoder": {"published": "rrivera1849/LUAR-MUD", "max_tokens": 512},
        "reward": {"toward": 1, "away": 1, "length_alpha": 0.5},
        "ppo": {
            "rate": 1.41e-5, "batch": 32, "epochs": 6, "kl_weight": 0.2, "kl_target": 6, "kl_horizon": 10_000,
            "score_clip": 0.5, "gamma": 1, "lam": 0.95, "clip": 0.2, "value_clip": 0.2, "value_weight": 0.1,
            "passes": 4, "minibatch": 1, "samples": 1, "temperature": 1,
        },
        "pairs": {"samples": 3, "temperature": 1},
        "dpo": preference | {"beta": 0.5},
        "cpo": preference | {"beta": 0.1},
        "inference": {"temperature": 0.7, "paraphrase_temperature": 0.7},
        "jobs": {"test": 100, "texts": 16},
    }  # fmt: skip
    found = flatten(paper.model_dump())
    assert {name: found[name] for name in flatten(published)} == flatten(published)


@pytest.mark.parametrize(
    "profile, overrides, message",
    [
        ("laptp", {}, "nearest is 'laptop'"),
        ("smoke", {"dpo.bta": 1}, "nearest is 'dpo.beta'"),
        ("smoke", {"dpo.beta": -1}, "dpo.beta cannot be -1"),
        ("smoke", {"sft.rate": "fast"}, "sft.rate cannot be 'fast'"),
    ],
)
def test_a_bad_setting_is_named(profile, overrides, message):
    with pytest.raises(UserError, match=message):
        load_settings(profile, overrides)


def test_lesson_ranges():
    assert parse_lessons("9, 1-3,2") == [1, 2, 3, 9]
    assert parse_lessons("8-17") == [8, 9, 10, 11, 17]
    for text in ["0", "3-1", "one", "1-99", ""]:
        with pytest.raises(UserError, match="--lessons"):
            parse_lessons(text)


@pytest.mark.parametrize("cuda, mps, kind", [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_the_best_device_is_picked(cuda, mps, kind, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert hardware.device.__wrapped__().type == kind


@pytest.mark.parametrize("features, dtype", [({"avx2": True}, torch.float32), ({"amx_bf16": True}, torch.bfloat16)])
def test_precision_follows_the_processor(features, dtype, monkeypatch):
    monkeypatch.setattr(hardware, "device", lambda: torch.device("cpu"))
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    assert (hardware.dtype("auto"), hardware.dtype("fp32")) == (dtype, torch.float32)
