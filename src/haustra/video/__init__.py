"""Frames in and out, and the endoscope's field of view."""
