"""Turn tracks in latitude and longitude into a data set.

`pipeline` takes every format through the same steps:

1. `readers` opens each file as a table, with `points` for the formats that are none.
2. `formats` says what the table's columns mean.
3. `samples` puts its rows in the airport's frame, with `times` for their clock.
4. `visits` drops the false samples, and resamples the rest.
5. `heights` turns altitudes into heights above the field, and `weather` adds pressure and wind.
6. `scenes` groups the visits and writes them.
"""

from planner.data.importing.pipeline import import_tracks
from planner.data.importing.report import ImportOptions

__all__ = ["ImportOptions", "import_tracks"]
