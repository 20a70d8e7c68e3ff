"""The digital phantom: a scope in a colon that deforms, and sensors that err."""
