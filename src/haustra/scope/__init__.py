"""Sensor recordings and links, the scope's curve, and registration."""
