"""The command line. `main` lists the commands, and `command` shows how one is declared.

A command imports what it needs only when it runs, so that `planner --help` is instant.
"""
