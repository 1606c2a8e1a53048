"""What a task is, who plays it, and where its results go. Nothing here knows of aircraft.

For any task: `seams` has the protocols. A `setup` has a `player` play tables of `scenarios`, and `verdicts`
says how each episode kept the rules.

For a user's own class: `user_code` loads it and `check` tries it. `mechanics` wraps it, `own` adds its rules
to make a world for the search, and `own_task` makes a `Task` of that. `solving` is the plain call `plan`.
"""

from planner.task.check import check_task
from planner.task.solving import Solution, plan

__all__ = ["Solution", "check_task", "plan"]
