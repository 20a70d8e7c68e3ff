"""Offline reports, plots and 3D views."""
