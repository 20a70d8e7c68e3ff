"""From a trained network to the one model file."""
