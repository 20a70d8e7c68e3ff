"""The tip's place in the CT, and the way to each target."""
