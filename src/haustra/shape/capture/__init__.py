"""Training data from an RGB-D camera over a phantom (SEN paper, section 3)."""
