"""The language model: prompts, loading, log-probabilities and sampling."""
