"""Haustra finds polyps in colonoscopy video, and guides the scope to polyps seen on CT."""
