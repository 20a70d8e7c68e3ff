"""The model file, and running it on a device."""
