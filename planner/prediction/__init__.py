"""Predict where recorded aircraft go next: windows of tracks, training on them, and the published score."""
