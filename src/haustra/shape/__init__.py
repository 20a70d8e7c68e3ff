"""The colon's shape from the scope's sensors: features, estimators, metrics and marker extraction."""
