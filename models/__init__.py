"""Torch networks, their training and their checkpoints. Arrays in, arrays out."""
