"""The commands that prepare inputs: the actions of `planner data`, and `planner airport`."""

import json
from argparse import Namespace
from functools import partial
from pathlib import Path

from planner.cli.command import JSON, TERRAIN, ZONES, Command, add_commands, argument, command, switch
from planner.errors import InputError

DATA_SET = argument("path", "PATH", "a data set, a split, a file, or a zip of any", type=Path)
AIRPORT = argument("--airport", "FILE.toml", "default: the data set's own", type=Path)
TRACK_FORMATS = "CSV, JSON, Parquet, KML, GPX, IGC or BaseStation; a folder or a zip"
DATUMS = ("sea", "ellipsoid", "pressure", "field")


@command("count a data set's scenes and flights", DATA_SET, JSON, AIRPORT)
def _info(arguments: Namespace) -> None:
    from planner.data.dataset import choose_airport, load_dataset
    from planner.data.flights import count_flights

    airport = choose_airport(arguments.airport, arguments.path)
    counts = count_flights(load_dataset(arguments.path, airport).scenes, airport)
    if arguments.json:
        print(json.dumps(counts))
        return
    for name, count in counts.items():
        print(f"{name.replace('_', ' '):<22}{count:>11,}")


@command(
    "score the recorded pilots by the rules",
    DATA_SET,
    argument("--rules", "FILE", "a file of more rules", action="append", default=[]),
    ZONES,
    TERRAIN,
    switch("--replace-rules", "score by the --rules alone"),
    argument("--out", "FILE.parquet", "save a row for each flight and rule", type=Path),
    JSON,
    AIRPORT,
)
def _rules(arguments: Namespace) -> None:
    from planner.airports import with_terrain
    from planner.data.compliance import score_pilots
    from planner.data.dataset import choose_airport, load_dataset
    from planner.data.flights import find_flights
    from planner.files.atomic import check_writable, replacing
    from planner.flight.rulebook import read_rulebook

    if arguments.out:
        check_writable(arguments.out)
    airport = with_terrain(choose_airport(arguments.airport, arguments.path), arguments.terrain)
    rulebook = read_rulebook(airport, arguments.rules, arguments.replace_rules, arguments.zones)
    flights = find_flights(load_dataset(arguments.path, airport).scenes, airport)
    if not flights:
        raise InputError(f"{arguments.path}: no flight in it used the runway")
    verdicts = score_pilots(flights, airport, rulebook, well_clear=not arguments.replace_rules)
    if arguments.out:
        with replacing(arguments.out) as temporary:
            verdicts.to_parquet(temporary)
    shares = verdicts.groupby(["kind", "rule"], as_index=False).agg(
        flights=("satisfied", "size"), applied=("applied", "sum"), kept=("satisfied", "mean")
    )
    if arguments.json:
        print(json.dumps({"rules": shares.to_dict("records")}))
    else:
        print(shares.to_string(index=False, formatters={"kept": "{:.1%}".format}))
        if not arguments.replace_rules:
            print("A recording that ends inside the 9 km ring cannot show `leave_high` kept.")


@command(
    "fit a population to its train split",
    DATA_SET,
    argument("--out", "FILE.toml", "save it, and do not print it", type=Path),
    AIRPORT,
)
def _population(arguments: Namespace) -> None:
    from planner.data.dataset import choose_airport
    from planner.data.population import recorded_population
    from planner.files.atomic import check_writable, write_whole
    from planner.flight.population import population_text

    if arguments.out:
        check_writable(arguments.out)
    airport = choose_airport(arguments.airport, arguments.path)
    text = population_text(recorded_population(arguments.path, airport))
    if arguments.out:
        write_whole(arguments.out, text)
    else:
        print(text, end="")


@command(
    "make a data set of your own tracks",
    argument("files", "FILE", TRACK_FORMATS, type=Path, nargs="+"),
    argument("--airport", "FILE.toml", "where they flew (default: KBTP)", type=Path),
    argument("--out", "DIR", "the new data set's folder", type=Path, required=True),
    argument("--altitude-unit", None, "for files that do not state it", choices=["ft", "m"]),
    argument("--altitude-datum", None, "what altitudes are measured from", choices=DATUMS),
    argument("--dates", None, "how to read 01/02/2024", choices=["dmy", "mdy"]),
    argument("--column", "ROLE=NAME", "such as aircraft=Glider", action="append", default=[]),
    argument("--metar", "FILE", "a table of times and METARs, for wind and pressure", type=Path),
    argument("--station", "ID", "whose METARs to take (default: the airport's, or the only one)"),
    argument("--max-gap", "S", "the longest gap to bridge (default: 20, or by format)", type=float),
    JSON,
)
def _import(arguments: Namespace) -> None:
    from planner.airports import read_airport
    from planner.data.importing import ImportOptions, import_tracks

    for column in arguments.column:
        if "=" not in column:
            raise InputError(f"--column {column}: write ROLE=NAME, such as altitude={column}")
    columns = dict(column.split("=", 1) for column in arguments.column)
    options = ImportOptions(
        altitude_unit=arguments.altitude_unit,
        altitude_datum=arguments.altitude_datum,
        dates=arguments.dates,
        columns=columns,
        metar=arguments.metar,
        station=arguments.station,
        max_gap_s=arguments.max_gap,
    )
    report = import_tracks(arguments.files, read_airport(arguments.airport), arguments.out, options)
    if arguments.json:
        print(json.dumps(report.as_json()))
    else:
        print(f"{report}\nThe data set is in {arguments.out}; look at its flights.png.")


@command(
    "download a TrajAir data set",
    argument("name", "NAME", "7days1, 7days2, 7days3, 7days4 or 111_days"),
    argument("--out", "DIR", "unpack into DIR/NAME", type=Path, required=True),
    argument("--url", None, "the address of NAME.zip on a mirror"),
    argument("--md5", None, "the zip's checksum, if the mirror packed it differently"),
)
def _fetch(arguments: Namespace) -> None:
    from planner.data.fetch import CREDIT, fetch_dataset

    folder = fetch_dataset(arguments.name, arguments.out, arguments.url, arguments.md5)
    print(f"{arguments.name} is in {folder}\n{CREDIT}")


ACTIONS = {"info": _info, "rules": _rules, "population": _population, "import": _import, "fetch": _fetch}
data = Command(
    "describe, score, import or download a data set",
    [partial(add_commands, commands=ACTIONS, metavar="ACTION")],
)


@command(
    "write an airport file from OurAirports' runways",
    argument("ident", "IDENT", "the airport's code, such as KGON"),
    argument("--runways", "runways.csv", "OurAirports' table of runways", type=Path, required=True),
    argument("--runway", "END", "the end that becomes R1, such as 05 (default: of the longest runway)"),
    argument("--right-hand", "END", "the ends with right-hand traffic", nargs="+"),
    argument("--pattern-ft", "FT", "the pattern's height above the field (default: 1000)", type=float),
    argument("--elevation-ft", "FT", "the field's elevation (default: the runway's)", type=float),
    argument("--out", "FILE.toml", "the airport file to write", type=Path, required=True),
)
def airport(arguments: Namespace) -> None:
    """Write an airport file from OurAirports' runways.csv, and say what had to be assumed."""
    from planner.airports.file import airport_text
    from planner.airports.ourairports import make_airport
    from planner.files.atomic import check_writable, write_whole

    out = arguments.out
    check_writable(out)
    stated = arguments.runway, arguments.right_hand, arguments.pattern_ft, arguments.elevation_ft
    airport, notes = make_airport(arguments.runways, arguments.ident, *stated)
    text = airport_text(airport, [f"{airport.name}, from OurAirports' runways.", *notes]).encode()
    if out.exists() and out.read_bytes() not in (text, b""):
        raise InputError(f"{out}: already exists, and may hold your corrections; delete it or name another")
    write_whole(out, text)
    first, second = (threshold.name for threshold in airport.thresholds)
    print(f"{out}: {airport.name}, {airport.runway_km:g} km from R1 ({first}) to R2 ({second})")
    print(*notes, sep="\n")
