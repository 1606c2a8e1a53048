"""The measurements of speed.py. Each runs in a process of its own, and prints its result as JSON."""
