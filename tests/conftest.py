"""Unit tests use a tiny random Llama with the real tokenizer. Course tests share one run of the smoke profile."""

import os

import pytest
from hypothesis import settings as hypothesis_settings
from support import astrapop

from astrapop_lib.config import load_settings
from astrapop_lib.run import Run

os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
for name in ("ASTRAPOP_RUN", "ASTRAPOP_PROFILE", "OPENAI_API_KEY", "TEACHER_API_KEY"):
    os.environ.pop(name, None)

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker gets the smoke run and every test that reads it; the other gets the rest."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("smoke" if "smoke" in item.fixturenames else "units"))


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    import torch
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    folder = tmp_path_factory.mktemp("tiny")
    tokenizer = AutoTokenizer.from_pretrained(load_settings().policy.model)
    config = LlamaConfig(
        vocab_size=len(tokenizer), hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=4,
        num_key_value_heads=2, initializer_range=0.2, bos_token_id=0, eos_token_id=0, tie_word_embeddings=True,
    )  # fmt: skip
    torch.manual_seed(0)
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def random_models(tmp_path_factory):
    """Overrides that make every stage use tiny random models."""
    from benchmarks.shapes import write_models

    return write_models("tiny", tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def tiny_settings(tiny_model):
    return load_settings("smoke", {"policy.model": tiny_model, "precision": "fp32"})


@pytest.fixture(scope="session")
def prompter(tiny_settings):
    from astrapop_lib.policy.models import load_prompter

    return load_prompter(tiny_settings.policy)


@pytest.fixture(scope="session")
def adapter(tiny_settings, tmp_path_factory):
    """An adapter that is far from zero, as after training."""
    import torch

    from astrapop_lib.policy.models import load_policy, save_adapter, with_new_adapter

    folder = tmp_path_factory.mktemp("adapter")
    torch.manual_seed(1)
    policy = with_new_adapter(load_policy(tiny_settings), tiny_settings.lora)
    for name, weight in policy.model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.05)
    save_adapter(policy, folder)
    return folder


@pytest.fixture
def fast_and_plain(tiny_settings, tiny_model, adapter):
    """The same trainable weights twice: as our policy, and in unmodified transformers and peft."""
    from peft import PeftModel, get_peft_model_state_dict, set_peft_model_state_dict
    from transformers import AutoModelForCausalLM

    from astrapop_lib.hardware import device
    from astrapop_lib.policy.models import load_policy, with_new_adapter

    base = AutoModelForCausalLM.from_pretrained(tiny_model).to(device())
    plain = PeftModel.from_pretrained(base, adapter, is_trainable=True).eval()
    fast = with_new_adapter(load_policy(tiny_settings), tiny_settings.lora)
    set_peft_model_state_dict(fast.model, get_peft_model_state_dict(plain))
    return fast, plain


@pytest.fixture(scope="session")
def smoke_command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course") / "smoke"
    return folder, astrapop("run", "--profile", "smoke", "--out", folder, "--lessons", "1-17")


@pytest.fixture(scope="session")
def smoke(smoke_command):
    folder, result = smoke_command
    assert result.returncode == 0, result.stderr
    return Run.read(folder)
