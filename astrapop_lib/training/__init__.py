"""The stages that train something."""
