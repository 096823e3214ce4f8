"""Packing, the fast layers and the sampler give what unmodified transformers and peft give, in fp32."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft import PeftModel
from support import assert_same_gradients, call
from transformers import AutoModelForCausalLM, BitsAndBytesConfig, GPT2Config

from astrapop_lib.config import SamplingSettings, load_settings
from astrapop_lib.hardware import device
from astrapop_lib.policy import attention, packing, sampling
from astrapop_lib.policy.guidance import guide
from astrapop_lib.policy.logprobs import score_completions
from astrapop_lib.policy.models import load_policy, save_adapter, with_new_adapter
from astrapop_lib.policy.packing import pack
from astrapop_lib.policy.prompts import Example, Prompt
from astrapop_lib.policy.sampling import draw, sample
from astrapop_lib.profiling import saved_megabytes
from astrapop_lib.training.sft import sft_loss


@pytest.fixture
def examples(prompter):
    styles, sources = [["omg no", "ok cya then"], ["Verily, it is so. " * 30], []], ["Hi.", "I am late again today."]
    return [
        Example(prompter.prompt(source, style), prompter.completion(answer))
        for answer in ["yo", "im late, as i always am"]
        for source in sources
        for style in styles
    ]


def lone_logprobs(model, example):
    ids = torch.tensor(example.prompt.ids + example.completion, device=model.device)
    logprobs = model(input_ids=ids[None]).logits[0, :-1].log_softmax(-1).gather(1, ids[1:, None])[:, 0]
    return logprobs[-len(example.completion) :]


@pytest.fixture(params=["one pack", "short packs", "accelerator attention"])
def layout(request, monkeypatch):
    if request.param == "short packs":
        monkeypatch.setattr(packing, "PACK_TOKENS", 30)
    if request.param == "accelerator attention":
        monkeypatch.setattr(attention, "block_attention", lambda visible, _: attention.dense_attention(visible))


def test_packed_rows_have_the_logprobs_and_gradients_of_lone_rows(fast_and_plain, examples, layout):
    fast, plain = fast_and_plain
    scored, wanted = score_completions(fast.model, examples), [lone_logprobs(plain, e) for e in examples]
    torch.testing.assert_close(scored.logprobs[scored.mask.bool()], torch.cat(wanted), atol=1e-4, rtol=0)
    sft_loss(fast.model, examples)[0].backward()
    (-torch.cat(wanted).mean()).backward()
    assert_same_gradients(fast.model, plain)


def test_each_row_has_exactly_one_supervised_end_token(fast_and_plain, examples):
    fast, plain = fast_and_plain
    rows = [examples[0], examples[-1]]
    scored = score_completions(fast.model, rows)
    assert scored.mask.sum(1).tolist() == [len(row.completion) for row in rows] != [scored.mask.shape[1]] * 2
    for logprobs, row in zip(scored.logprobs, rows, strict=True):
        end = len(row.completion) - 1
        assert row.completion.index(fast.prompter.end) == end
        assert logprobs[end].item() == pytest.approx(lone_logprobs(plain, row)[-1].item(), abs=1e-4)
        assert not logprobs[end + 1 :].any()


def test_shared_exemplars_are_encoded_once():
    rows = [Example(Prompt((1,) * 100, (source,)), (answer, 0)) for source in (2, 3) for answer in (4, 5)]
    (packed,) = pack(rows)
    assert packed.ids == [1] * 100 + [2, 4, 5, 3, 4, 5]


pieces = st.sampled_from([(1,), (2, 3), (4,) * 200])


@given(st.lists(st.builds(Example, st.builds(Prompt, pieces, pieces), pieces), max_size=12))
def test_a_packed_token_sees_its_own_row_and_no_other(rows):
    seen = []
    for packed in pack(rows):
        visible = packed.visible()
        for row, path in zip(packed.rows, packed.paths, strict=True):
            assert tuple(packed.ids[i] for i in path) == rows[row].prompt.ids + rows[row].completion[:-1]
            assert [packed.positions[i] for i in path] == list(range(len(path)))
            assert visible[path[-1]].nonzero()[:, 0].tolist() == path
            seen.append(row)
    assert sorted(seen) == list(range(len(rows)))


def test_greedy_outputs_are_those_of_generate_as_rows_finish(fast_and_plain, examples, layout, monkeypatch):
    fast, plain = fast_and_plain
    prompts = [Prompt(e.prompt.shared, (*e.prompt.own, token)) for e in examples[:6] for token in range(100, 104)]
    inputs = [torch.tensor([p.ids], device=plain.device) for p in prompts]
    wanted = [plain.generate(input_ids=i, max_new_tokens=16, do_sample=False)[0, i.shape[1] :].tolist() for i in inputs]
    # A random model never stops, so let a fifth of the vocabulary stand for the end token.
    monkeypatch.setattr(sampling, "draw", lambda *args: (tokens := draw(*args)) * (tokens % 5 > 0))
    wanted = [[token * (token % 5 > 0) for token in row] for row in wanted]
    wanted = [row[: row.index(0) + 1] if 0 in row else row for row in wanted]
    assert len({len(row) for row in wanted}) > 4
    assert [list(output.ids) for output in sample(fast, prompts, 0, seed=0)] == wanted


@given(st.lists(st.builds(Example, st.builds(Prompt, pieces, pieces), pieces), min_size=1, max_size=4))
def test_attention_by_blocks_is_attention_over_the_whole_mask(rows):
    visible = next(pack(rows)).tensors(torch.device("cpu"))[2]
    torch.manual_seed(0)
    states = [torch.randn(len(visible), heads, 4, requires_grad=True) for heads in (4, 2, 2)]
    ways = attention.block_attention(visible, torch.float32), attention.dense_attention(visible)
    outputs = [attend(0, *states, 0.5) for attend in ways]
    torch.testing.assert_close(*outputs)
    gradients = [torch.autograd.grad(output.square().sum(), states) for output in outputs]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def trainable(settings, adapters=(), skip=0, **lora):
    torch.manual_seed(2)
    policy = with_new_adapter(load_policy(settings, adapters), settings.lora.model_copy(update=lora), skip)
    for name, weight in policy.model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.05)
    return policy


def test_merged_adapters_give_what_peft_gives(fast_and_plain, tiny_settings, adapter, examples, tmp_path):
    save_adapter(trainable(tiny_settings, [adapter], skip=0.5), tmp_path)
    plain = PeftModel.from_pretrained(fast_and_plain[1].merge_and_unload(), tmp_path)
    assert {name.split(".")[4] for name, _ in plain.named_parameters() if "lora" in name} == {"1"}
    scored = score_completions(load_policy(tiny_settings, [adapter, tmp_path]).model, examples)
    wanted = torch.cat([lone_logprobs(plain, example) for example in examples])
    torch.testing.assert_close(scored.logprobs[scored.mask.bool()], wanted, atol=1e-4, rtol=0)


def test_another_architecture_merges_scores_and_samples_as_in_peft(tiny_settings, prompter, examples, tmp_path):
    torch.manual_seed(0)
    config = GPT2Config(vocab_size=len(prompter.tokenizer), n_embd=16, n_layer=2, n_head=2, initializer_range=0.2)
    base = AutoModelForCausalLM.from_config(config).to(device())
    for part in (base, prompter.tokenizer):
        part.save_pretrained(tmp_path / "model")
    settings = load_settings("smoke", {"policy.model": str(tmp_path / "model"), "precision": "fp32"})
    save_adapter(trainable(settings), tmp_path / "adapter")
    fast, plain = load_policy(settings, [tmp_path / "adapter"]), PeftModel.from_pretrained(base, tmp_path / "adapter")
    scored, wanted = score_completions(fast.model, examples), [lone_logprobs(plain, e) for e in examples]
    torch.testing.assert_close(scored.logprobs[scored.mask.bool()], torch.cat(wanted), atol=1e-4, rtol=0)
    ids = torch.tensor([examples[0].prompt.ids], device=device())
    greedy = plain.generate(input_ids=ids, max_new_tokens=16, do_sample=False)[0, ids.shape[1] :]
    assert list(sample(fast, [examples[0].prompt], 0, 0)[0].ids) == greedy.tolist()


def test_no_kernel_comes_from_the_hub_and_training_keeps_the_fast_layers(tiny_model):
    script = f"""
import os, kernels
os.environ["USE_HUB_KERNELS"], kernels.get_kernel = "1", lambda *_, **__: os._exit(3)
from astrapop_lib.config import load_settings
from astrapop_lib.policy.models import load_policy, with_new_adapter
settings = load_settings("smoke", {{"policy.model": {tiny_model!r}}})
model = with_new_adapter(load_policy(settings), settings.lora).model
before = [layer.forward for layer in model.modules()]
assert not model.use_kernels and before == [layer.forward for layer in model.train().modules()]
"""
    result = call("python", "-c", script)
    assert (result.returncode, result.stderr) == (0, "")


def test_checkpointing_keeps_less_and_changes_no_gradient(tiny_settings, examples):
    plain, saving = (trainable(tiny_settings, checkpointing=on).model.train() for on in (False, True))
    kept = [saved_megabytes(lambda m=model: sft_loss(m, examples[1:2]), model) for model in (plain, saving)]
    assert kept[1] < kept[0] - 1
    for model in (plain, saving):
        sft_loss(model, examples)[0].backward()
    assert_same_gradients(saving, plain)


def test_four_bit_weights_give_what_peft_gives_on_them(tiny_settings, tiny_model, adapter, examples, tmp_path):
    settings = tiny_settings.model_copy(update={"policy": tiny_settings.policy.model_copy(update={"four_bit": True})})
    policy = trainable(settings, [adapter], checkpointing=True)
    save_adapter(policy, tmp_path)
    four_bit = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    base = AutoModelForCausalLM.from_pretrained(
        tiny_model, quantization_config=four_bit, device_map=policy.model.device
    )
    plain = PeftModel.from_pretrained(base, tmp_path, is_trainable=True)
    plain.load_adapter(adapter, "sft")
    plain.base_model.set_adapter(["sft", "default"])
    plain.set_requires_grad("sft", False)
    wanted = torch.cat([lone_logprobs(plain.train(), example) for example in examples])
    (-wanted.mean()).backward()
    sft_loss(policy.model.train(), examples)[0].backward()
    assert_same_gradients(policy.model, plain)
    merged = load_policy(settings, [adapter, tmp_path])
    with torch.no_grad():
        scored = score_completions(merged.model, examples)
    torch.testing.assert_close(scored.logprobs[scored.mask.bool()], wanted, atol=1e-3, rtol=0)
    assert sample(merged, [examples[0].prompt], 0, 0) == sample(policy, [examples[0].prompt], 0, 0)


@pytest.mark.parametrize("temperature", [0.7, 1.0])
def test_draws_follow_the_whole_distribution(temperature):
    logits, uniform = torch.linspace(0, 2, 200), (torch.arange(20_000) + 0.5) / 20_000
    shares = draw(logits.repeat(len(uniform), 1), temperature, uniform).bincount() / len(uniform)
    torch.testing.assert_close(shares, (logits / temperature).softmax(0), atol=1e-4, rtol=0)


def test_sampling_inherits_no_top_k_or_minimum_length(tiny_settings, prompter):
    policy = replace(load_policy(tiny_settings), sampling=SamplingSettings(max_new_tokens=1))
    policy.model.generation_config.update(do_sample=True, top_k=1, min_new_tokens=5)
    prompts = [prompter.prompt("Hi.")] * 100
    assert len({output.ids for output in sample(policy, prompts, 1.0, seed=0)}) > 50
    policy.model.lm_head.register_forward_hook(
        lambda _, __, logits: logits + 100 * (torch.arange(49152) == 0).to(logits)
    )
    assert all(output.stopped for output in sample(policy, prompts, 1.0, seed=0))


def test_samples_depend_on_the_seed_and_not_on_the_batch_size(tiny_settings, examples):
    policy, prompts = load_policy(tiny_settings), [example.prompt for example in examples]
    large, small = (replace(policy, sampling=SamplingSettings(max_new_tokens=3, rows=rows)) for rows in (64, 5))
    assert sample(large, prompts, 0.2, seed=1) == sample(small, prompts, 0.2, seed=1) != sample(large, prompts, 0.2, 2)


def test_guided_sampling_follows_the_formula(tiny_settings):
    policy = load_policy(tiny_settings)
    ours, other = (policy.prompter.prompt("Hi there.", [text]) for text in ("yo", "Good day to you."))
    (found,) = sample(policy, [replace(ours, contrast=other.shared)], 0, 0, guidance=1.5)
    model, ids = AutoModelForCausalLM.from_pretrained(tiny_settings.policy.model), ()
    for _ in found.ids:
        logits = [model(torch.tensor([prompt.ids + ids])).logits[0, -1].detach() for prompt in (ours, other)]
        ids += (int(guide(*logits, 1.5).argmax()),)
    assert found.ids == ids != sample(policy, [ours], 0, 0)[0].ids
