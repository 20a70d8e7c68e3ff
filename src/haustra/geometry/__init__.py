"""Rigid transforms, registration, curves, LPS and RAS, and named points."""
