"""Learning by self-play: play, train, hold an arena, test, and repeat."""

from planner.learn.loop import learn

__all__ = ["learn"]
