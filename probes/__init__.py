"""Measurements of a model's hidden states. `activations` is the layer that every study here stands on."""
