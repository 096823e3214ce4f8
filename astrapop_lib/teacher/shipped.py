"""The teacher of a user's corpus unless they name another: the paraphraser that comes with the package."""

from collections.abc import Sequence
from pathlib import Path

from astrapop_lib.config import Settings
from astrapop_lib.inference import adapters_of
from astrapop_lib.policy.models import load_policy
from astrapop_lib.policy.prompts import Prompter
from astrapop_lib.run import Run
from astrapop_lib.teacher.cache import Reply, ReplyCache
from astrapop_lib.teacher.local import ask_model


def ask_shipped(texts: Sequence[str], settings: Settings, cache_folder: Path) -> list[Reply]:
    shipped = Run.shipped()
    cache = ReplyCache(cache_folder, {"paraphraser": shipped.record("paraphraser")["content"]})
    own = shipped.settings.model_copy(update={"precision": settings.precision})
    adapters = adapters_of(shipped, "paraphraser")
    return ask_model(
        lambda: load_policy(own, adapters), Prompter.prompt, texts, cache, 0, settings.sampling.rows, settings.seed
    )
