"""The two kinds of test: boxed frames, and video with time-slice labels."""
