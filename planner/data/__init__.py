"""Recorded traffic: read it, find the flights in it, and make training examples of them."""
