"""Aircraft with inertia, flown by a pilot with a style. docs/flights.md explains them.

`dynamics` is the way in. Each second, the `pilot` makes a command of a turn from `steering`, and of an
airspeed and a climb from `profile`. The `aircraft` follows it, and `landing` judges a touchdown.

In all these files `state` is one flight's row (S,), with the `columns` at its end. `kind` is the row of its
aircraft's figures, from `types`. Lengths are in km and speeds in m/s, unless a docstring says otherwise.
"""
