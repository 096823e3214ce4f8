"""The stock arm: unmodified TRL trainers without activation checkpointing, and batched `generate()`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer
from trl.experimental.cpo import CPOConfig, CPOTrainer

from benchmarks.measure import Json, Prepare, main


def load(setup: Json, adapter: str | None = None) -> tuple[Any, Any]:
    dtype = getattr(torch, setup["dtype"])
    four_bit = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": dtype}
    model = AutoModelForCausalLM.from_pretrained(
        setup["model"], dtype=dtype, device_map=setup["device"],
        quantization_config=BitsAndBytesConfig(**four_bit) if setup["four_bit"] else None,
    )  # fmt: skip
    if adapter:
        model = PeftModel.from_pretrained(model, f"{setup['run']}/{adapter}").merge_and_unload()
    tokenizer = AutoTokenizer.from_pretrained(setup["model"])
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return model, tokenizer


def prompt(tokenizer: Any, source: str, exemplars: Sequence[str] = ()) -> str:
    start = "" if tokenizer("").input_ids else tokenizer.bos_token
    return start + "".join(f"[REF]{text}[/REF]" for text in exemplars) + f"[SRC]{source}[/SRC]"


def train(trainer_class: Any, config_class: Any, setup: Json, case: Json) -> Callable[[], object]:
    model, tokenizer = load(setup, None if trainer_class is SFTTrainer else "sft")
    rows = [{"prompt": prompt(tokenizer, row["source"], row["exemplars"]), **row["answers"]} for row in case["rows"]]
    config = config_class(
        output_dir=f"{setup['run']}/unused", per_device_train_batch_size=case["batch"], num_train_epochs=1,
        max_length=2048, activation_checkpointing=False, bf16=setup["dtype"] == "bfloat16",
        use_cpu=setup["device"] == "cpu", save_strategy="no", report_to="none", disable_tqdm=True, **case["options"],
    )  # fmt: skip
    trainer = trainer_class(
        model=model, args=config, train_dataset=Dataset.from_list(rows), processing_class=tokenizer,
        peft_config=LoraConfig(**case["lora"]),
    )  # fmt: skip
    return trainer.train


def generate(model: Any, tokenizer: Any, prompts: list[str], setup: Json, temperature: float, each: int = 1) -> Any:
    """The ids of each output, up to its end token."""
    how = {"do_sample": True, "temperature": temperature, "top_k": 0} if temperature else {"do_sample": False}
    size, end, outputs = max(setup["rows"] // each, 1), tokenizer.eos_token_id, []
    for start in range(0, len(prompts), size):
        batch = tokenizer(prompts[start : start + size], padding=True, padding_side="left", return_tensors="pt")
        ids = model.generate(
            **batch.to(model.device), max_new_tokens=setup["max_new_tokens"], num_return_sequences=each,
            pad_token_id=tokenizer.pad_token_id, **how,
        )  # fmt: skip
        outputs += ids[:, batch["input_ids"].shape[1] :].tolist()
    return [row[: row.index(end) + 1] if end in row else row for row in outputs]


def sampling(setup: Json, case: Json) -> Callable[[], int]:
    model, tokenizer = load(setup, "sft")
    prompts = [prompt(tokenizer, row["source"], row["exemplars"]) for row in case["rows"]]
    return lambda: sum(map(len, generate(model, tokenizer, prompts, setup, case["temperature"], case["samples"])))


def rewrite(setup: Json, case: Json) -> Callable[[], object]:
    """Loading both models is part of the work, as it is in astrapop's `rewrite`."""

    def step(adapter: str, texts: list[str], exemplars: list[str], temperature: float) -> list[str]:
        model, tokenizer = load(setup, adapter)
        outputs = generate(model, tokenizer, [prompt(tokenizer, t, exemplars) for t in texts], setup, temperature)
        return [text.strip() for text in tokenizer.batch_decode(outputs, skip_special_tokens=True)]

    first, second = case["temperatures"]
    return lambda: step("sft", step("paraphraser", case["segments"], [], first), case["like"], second)


STAGES: dict[str, Prepare] = {
    "sft": partial(train, SFTTrainer, SFTConfig),
    "sampling": sampling,
    "dpo": partial(train, DPOTrainer, DPOConfig),
    "cpo": partial(train, CPOTrainer, CPOConfig),
    "rewrite": rewrite,
}

if __name__ == "__main__":
    main(STAGES)
