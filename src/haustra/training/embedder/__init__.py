"""Trains the network that tells one polyp from another."""
