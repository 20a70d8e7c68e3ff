"""The detection loss, and TCR."""
