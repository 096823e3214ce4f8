"""Models that score text, and the reward made from them."""
