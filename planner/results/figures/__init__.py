"""Figures of runs. Each function returns a matplotlib `Figure`, and none uses pyplot."""
