"""A teacher behind any OpenAI-compatible endpoint."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from urllib.parse import urlsplit

import openai

from astrapop_lib.config import TeacherSettings
from astrapop_lib.errors import UserError
from astrapop_lib.progress import progress, say
from astrapop_lib.teacher.budget import Budget
from astrapop_lib.teacher.cache import Reply, ReplyCache, teacher_prompt

CHARACTERS_PER_TOKEN = 4
CHAT_TOKENS = 8  # what the chat format adds to a prompt
EMPTY_TRIES = 2


def _price(sent: float, received: float, settings: TeacherSettings) -> float:
    return (sent * settings.input_price + received * settings.output_price) / 1e6


def estimate_cost(prompts: Sequence[str], settings: TeacherSettings) -> float:
    """Dollars, supposing that each reply is as long as its passage."""
    sent = sum(map(len, prompts)) / CHARACTERS_PER_TOKEN
    received = sent - len(prompts) * len(teacher_prompt("")) / CHARACTERS_PER_TOKEN
    return _price(sent + CHAT_TOKENS * len(prompts), received, settings)


def _api_key(base_url: str) -> str:
    """OpenAI's key goes to OpenAI alone. Other endpoints get TEACHER_API_KEY, if they need a key at all."""
    if urlsplit(base_url).hostname != "api.openai.com":
        return os.environ.get("TEACHER_API_KEY") or "none"
    if not os.environ.get("OPENAI_API_KEY"):
        raise UserError("Set the environment variable OPENAI_API_KEY, or name another endpoint in teacher.base_url.")
    return os.environ["OPENAI_API_KEY"]


def ask(client: openai.OpenAI, prompt: str, settings: TeacherSettings, budget: Budget) -> Reply:
    """The client backs off and retries after a 429 or a time-out. An empty reply is asked for once more here."""
    most = _price(len(prompt.encode()) + CHAT_TOKENS, settings.max_tokens, settings)  # a token has a byte at least
    for _ in range(EMPTY_TRIES):
        with budget.paying(most) as bills:
            response = client.chat.completions.create(
                model=settings.api_model,
                messages=[{"role": "user", "content": prompt}],
                temperature=settings.temperature,
                max_tokens=settings.max_tokens,
            )
            used = response.usage
            bills.append(_price(used.prompt_tokens, used.completion_tokens, settings) if used else most)
        if response.choices and (text := (response.choices[0].message.content or "").strip()):
            return Reply(text, complete=response.choices[0].finish_reason != "length")
    return Reply("")


def ask_api(texts: Sequence[str], settings: TeacherSettings, cache_folder: Path) -> list[Reply]:
    """Paraphrase concurrently. Each reply is saved as it arrives, and is never asked for again."""
    identity = settings.model_dump(include={"api_model", "temperature", "max_tokens"})
    cache = ReplyCache(cache_folder, identity | {"endpoint": settings.base_url.rstrip("/")})
    prompts = [teacher_prompt(text) for text in texts]
    if missing := cache.missing(prompts):
        key, host = _api_key(settings.base_url), urlsplit(settings.base_url).hostname
        budget, estimate = Budget(cache_folder / "spent.json", settings), estimate_cost(missing, settings)
        budget.check(estimate)
        say(f"Sending {len(missing)} texts to {host}: about ${estimate:.2f} at the set prices.")
        with openai.OpenAI(
            base_url=settings.base_url, api_key=key, timeout=settings.timeout, max_retries=settings.retries
        ) as client:
            try:
                _fetch(client, missing, settings, cache, budget)
            except openai.APIError as error:
                left = len(cache.missing(missing))
                raise UserError(
                    f"The teacher at {host} failed with {left} texts to go; the rest are saved. {error}"
                ) from None
    return [cache.read(prompt) for prompt in prompts]


def _fetch(
    client: openai.OpenAI, prompts: list[str], settings: TeacherSettings, cache: ReplyCache, budget: Budget
) -> None:
    """After a failure or an interrupt, requests in flight are finished and saved, and no new one starts."""
    stop = threading.Event()

    def fetch_one(prompt: str) -> None:
        try:
            if not stop.is_set():
                cache.write(prompt, ask(client, prompt, settings, budget))
        except Exception:
            stop.set()
            raise

    with ThreadPoolExecutor(settings.concurrency) as pool, progress("teacher", len(prompts)) as bar:
        try:
            for future in as_completed([pool.submit(fetch_one, prompt) for prompt in prompts]):
                future.result()
                bar.update()
        finally:
            stop.set()
