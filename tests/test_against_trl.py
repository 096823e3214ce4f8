"""Our DPO and CPO losses and gradients are those of TRL's unmodified trainers."""

import pytest
from datasets import Dataset
from support import assert_same_gradients
from transformers import AutoTokenizer
from trl import DPOConfig, DPOTrainer
from trl.experimental.cpo import CPOConfig, CPOTrainer

from astrapop_lib.hardware import device
from astrapop_lib.policy.prompts import Example, Prompt
from astrapop_lib.training.cpo import cpo_batch_loss
from astrapop_lib.training.dpo import dpo_batch_loss
from astrapop_lib.training.pairs import Pair

# TRL tokenises prompt and answer together, so these texts are ones that do not fuse with the markers.
ROWS = [
    ("[REF]omg no way[/REF][SRC]I am late.[/SRC]", "im late lol", "I shall be somewhat late, I fear."),
    ("[REF]omg no way[/REF][SRC]It is raining hard today.[/SRC]", "ugh so much rain today", "Rain."),
    ("[REF]Verily it is so.[/REF][SRC]We agree.[/SRC]", "We are of one mind.", "yep"),
]


def trl_loss(trainer_class, config_class, model, tiny_model, start, folder):
    rows = [{"prompt": start + prompt, "chosen": chosen, "rejected": rejected} for prompt, chosen, rejected in ROWS]
    tokenizer = AutoTokenizer.from_pretrained(tiny_model, pad_token="<|im_end|>")
    config = config_class(
        output_dir=folder, beta=0.3, use_cpu=device().type == "cpu", bf16=False, activation_checkpointing=False,
        report_to="none", remove_unused_columns=False,
    )  # fmt: skip
    trainer = trainer_class(model=model, args=config, train_dataset=Dataset.from_list(rows), processing_class=tokenizer)
    if "ref" in model.peft_config:  # TRL froze a copy of the adapter; our reference is the model without it
        for name, weight in model.named_parameters():
            if "lora_B.ref" in name:
                weight.data.zero_()
    return trainer.compute_loss(model, trainer._prepare_inputs(trainer.data_collator(list(trainer.train_dataset))))


@pytest.mark.parametrize(
    "batch_loss, trainer, config, start",
    [(dpo_batch_loss, DPOTrainer, DPOConfig, "<|endoftext|>"), (cpo_batch_loss, CPOTrainer, CPOConfig, "")],
    ids=["dpo", "cpo"],
)
def test_loss_and_gradients_match(batch_loss, trainer, config, start, fast_and_plain, tiny_model, prompter, tmp_path):
    fast, plain = fast_and_plain
    pairs = []
    for prompt, *answers in ROWS:
        ids = tuple(prompter.tokenizer.encode("<|endoftext|>" + prompt))
        pairs.append(Pair(*(Example(Prompt(ids[:8], ids[8:]), prompter.completion(answer)) for answer in answers)))
    ours, theirs = batch_loss(fast.model, pairs, 0.3)[0], trl_loss(trainer, config, plain, tiny_model, start, tmp_path)
    assert ours.item() == pytest.approx(theirs.item(), abs=1e-4)
    assert ours.item() != pytest.approx(0.6931, abs=0.01)
    ours.backward()
    theirs.backward()
    assert_same_gradients(fast.model, plain)
