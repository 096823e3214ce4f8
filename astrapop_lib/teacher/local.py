"""A teacher that needs no key: an instruct model on this machine."""

from collections.abc import Callable, Sequence
from pathlib import Path

from astrapop_lib.config import Settings
from astrapop_lib.errors import UserError
from astrapop_lib.policy.models import Policy, load_policy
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


def ask_model(
    load: Callable[[], Policy],
    build: Callable[[Prompter, str], Prompt],
    messages: Sequence[str],
    cache: ReplyCache,
    temperature: float,
    size: int,
    seed: int,
) -> list[Reply]:
    """Replies are saved after each batch. The batches do not depend on what is saved, so nor do the replies."""
    if missing := cache.missing(list(messages)):
        model, distinct = load(), list(dict.fromkeys(messages))
        with progress("teacher", len(missing)) as bar:
            for start in range(0, len(distinct), size):
                batch = cache.missing(distinct[start : start + size])
                prompts = [build(model.prompter, message) for message in batch]
                outputs = sample(model, prompts, temperature, [seed, start], bar.update)
                for message, output in zip(batch, outputs, strict=True):
                    cache.write(message, Reply(output.text, output.stopped))
    return [cache.read(message) for message in messages]


def ask_local(texts: Sequence[str], settings: Settings, cache_folder: Path) -> list[Reply]:
    teacher, prompts = settings.teacher, [teacher_prompt(text) for text in texts]
    cache = ReplyCache(cache_folder, teacher.model_dump(include={"local_model", "temperature", "max_tokens"}))
    changes = {
        "policy": settings.policy.model_copy(update={"model": teacher.local_model}),
        "sampling": settings.sampling.model_copy(update={"max_new_tokens": teacher.max_tokens}),
    }
    own, size = settings.model_copy(update=changes), min(settings.sampling.rows, 64)
    return ask_model(lambda: load_policy(own), chat_prompt, prompts, cache, teacher.temperature, size, settings.seed)
