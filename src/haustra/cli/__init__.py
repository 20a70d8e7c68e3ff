"""A thin file a command. Each has `register(app)`, and imports its workflow only when it runs."""
