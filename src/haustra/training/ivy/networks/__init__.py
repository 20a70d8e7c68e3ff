"""The three networks, and their weights in a model file."""
