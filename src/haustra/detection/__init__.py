"""The detector, the tracker, findings and metrics."""
