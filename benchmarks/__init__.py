"""Time and memory, beside the stock transformers and TRL recipe. docs/speed.md has the method."""
