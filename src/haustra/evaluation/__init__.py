"""Every figure, with its interval: boxes, events, the colon's shape and the tip's place."""
