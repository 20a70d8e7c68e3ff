"""Ivy-Net: a detector learnt from boxed stills and polyp-free video (Zhan et al., 2020)."""
