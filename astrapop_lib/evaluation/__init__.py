"""The independent judge, the metrics and their significance. Training never imports from here."""
