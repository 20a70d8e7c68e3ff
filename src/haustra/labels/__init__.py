"""Boxes and time intervals in every format, read into one type; splits."""
