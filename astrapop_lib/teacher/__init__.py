"""Neutral paraphrases: the teachers that write them, and the filters that check them."""
