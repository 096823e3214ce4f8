"""Say in one sentence why a pretrained model could not be had."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub import errors

from astrapop_lib.errors import UserError

_MISSING = (
    "There is no model called {0}, as a folder or on the hub: check its name, and run `hf auth login` if it is private."
)
_GATED = "The model {0} is gated: accept its licence on its Hugging Face page, and run `hf auth login`."
_OFFLINE = "The model {0} is not downloaded yet and the hub does not serve it now: check the network and try again."
_EXPLANATIONS = {
    errors.GatedRepoError: _GATED,
    errors.RepositoryNotFoundError: _MISSING,
    errors.RemoteEntryNotFoundError: _MISSING,
    errors.HFValidationError: _MISSING,
    errors.LocalEntryNotFoundError: _OFFLINE,
    errors.OfflineModeIsEnabled: _OFFLINE,
    errors.HfHubHTTPError: _OFFLINE,
}


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


@contextmanager
def fetching(model: str) -> Iterator[None]:
    """transformers wraps the hub's errors in long ones of its own, so the cause is looked for further down."""
    try:
        yield
    except (OSError, ValueError) as error:
        for kind, explanation in _EXPLANATIONS.items():
            if any(isinstance(cause, kind) for cause in _causes(error)):
                raise UserError(explanation.format(model)) from None
        raise
