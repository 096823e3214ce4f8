"""A teacher that needs no key: an instruct model on this machine."""

from collections.abc import Sequence
from pathlib import Path

from astrapop_lib.config import Settings
from astrapop_lib.errors import UserError
from astrapop_lib.policy.models import load_policy
from astrapop_lib.policy.prompts import Prompt, Prompter
from astrapop_lib.policy.sampling import sample
from astrapop_lib.progress import progress
from astrapop_lib.teacher.cache import Reply, ReplyCache, teacher_prompt

_SLOT = "\0"


def chat_prompt(prompter: Prompter, message: str) -> Prompt:
    """The model's chat template around a message, in which special tokens stay text."""
    tokenizer = prompter.tokenizer
    if not tokenizer.chat_template:
        raise UserError(
            f"{tokenizer.name_or_path} has no chat template. Name an instruct model in teacher.local_model."
        )
    chat = tokenizer.apply_chat_template(
        [{"role": "user", "content": _SLOT}], tokenize=False, add_generation_prompt=True
    )
    before, after = (tuple(tokenizer.encode(part, add_special_tokens=False)) for part in str(chat).split(_SLOT))
    return Prompt(before, prompter.encode(message) + after)


def ask_local(texts: Sequence[str], settings: Settings, cache_folder: Path) -> list[Reply]:
    """Paraphrase in batches, saving the replies after each."""
    teacher = settings.teacher
    cache = ReplyCache(cache_folder, teacher.model_dump(include={"local_model", "temperature", "max_tokens"}))
    prompts = [teacher_prompt(text) for text in texts]
    if missing := cache.missing(prompts):
        changes = {
            "policy": settings.policy.model_copy(update={"model": teacher.local_model}),
            "sampling": settings.sampling.model_copy(update={"max_new_tokens": teacher.max_tokens}),
        }
        model, size = load_policy(settings.model_copy(update=changes)), min(settings.sampling.rows, 64)
        with progress("teacher", len(missing)) as bar:
            for start in range(0, len(missing), size):
                batch = missing[start : start + size]
                chats = [chat_prompt(model.prompter, prompt) for prompt in batch]
                outputs = sample(model, chats, teacher.temperature, [settings.seed, start], bar.update)
                for prompt, output in zip(batch, outputs, strict=True):
                    cache.write(prompt, Reply(output.text, output.stopped))
    return [cache.read(prompt) for prompt in prompts]
