"""Planning for a user's own task, where the best plan is wanted. docs/own.md explains it.

`planner` plans one episode, with `improving` if the task takes no chance and else with `under_chance`.
`improving` takes turns between frontier sweeps and a local search over the controls.

In the local search, `drafts` plays scripts of controls, finds their slopes and gives their loss. `descent`
goes to the nearest minimum of that loss, and `leaps` are ways to leave a minimum. `refining` uses all those.

A plan is *feasible* if it keeps every rule that was not already lost at its start.
"""
