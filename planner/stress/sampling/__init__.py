"""Estimate how often a function of standard normal numbers fails. Nothing here knows of tasks or of Ray."""

from planner.stress.sampling.estimate import RateEstimate, SampledEpisodes
from planner.stress.sampling.sampler import Sampler
from planner.stress.sampling.space import Space, Trials

__all__ = ["RateEstimate", "SampledEpisodes", "Sampler", "Space", "Trials"]
