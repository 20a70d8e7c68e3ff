"""Training the shape estimation network. `haustra.shape.estimators.sen` runs it without torch."""
