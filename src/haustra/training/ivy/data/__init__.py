"""From stills and video to batches."""
