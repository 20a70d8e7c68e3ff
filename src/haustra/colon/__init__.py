"""From a CT to the colon: lumen, centerline, segments, targets and surface."""
