import gzip
import io
import json
import lzma
import re
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest

from planner.errors import InputError
from planner.files import archives
from tests.data.importing import logs
from tests.data.importing.logs import ARRIVAL, START, log, table

ROWS = log()
TABLE = table(ROWS)
CSV = TABLE.to_csv(index=False)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def timed(layout):
    return TABLE.assign(time=TABLE.time.dt.strftime(layout))


def tarred(text):
    member = tarfile.TarInfo("a.csv")
    member.size = len(text)
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def sexagesimal(degrees, letter):
    return [f"{int(d)}°{int(d * 60 % 60):02}'{d * 3600 % 60:.3f}\"{letter}" for d in degrees.abs()]


def in_one_cell(layout):
    cells = [layout.format(lat=lat, south=-lat, lon=lon) for lat, lon in zip(ROWS.lat, ROWS.lon, strict=True)]
    return TABLE.drop(columns=["lat", "lon"]).assign(position=cells)


SECONDS = 3600 + np.arange(len(ROWS))
GROUPED = TABLE.assign(**{"Altitude (ft)": ROWS.ft.map("{:,}".format)})
SAVED = {
    **{recorder.__name__: recorder(ROWS) for recorder in logs.RECORDERS},
    **{
        f"JSON {way}": TABLE.to_json(orient=way, date_format="iso")
        for way in ("columns", "index", "split", "table")
    },
    "JSON lines": TABLE.to_json(orient="records", lines=True, date_format="iso"),
    "JSON lists": "// exported\n" + json.dumps({"flight": TABLE.astype(str).to_dict("list")}),
    "JSON records named as readsb's are": json.dumps({"trace": TABLE.astype(str).to_dict("records")}),
    "OpenSky's states as a table": ROWS.set_axis(["time_position", "latitude", "longitude", "ft"], axis=1)
    .assign(icao24="7c0001", baro_altitude=ROWS.ft * 0.3048)
    .drop(columns="ft"),
    "Parquet": TABLE.assign(time=TABLE.time.dt.tz_convert("Australia/Sydney")).to_parquet(),
    "German": timed("%d.%m.%Y %H:%M:%S,0")
    .to_csv(sep=";", decimal=",", lineterminator="\r\n")
    .encode("utf-16"),
    "American": timed("%m/%d/%y %I:%M:%S %p").to_csv(sep="\t"),
    "in words": timed("%d %b %Y %H:%M:%S").to_csv(),
    "spreadsheet days": TABLE.assign(time=45365 + SECONDS / 86400).to_csv(),
    "a column of spreadsheet days": timed("%H:%M:%S").assign(date=45365).to_csv(),
    "a date and seconds": TABLE.assign(time=SECONDS, date="2024-03-14"),
    "a date and milliseconds": TABLE.drop(columns="time").assign(time_ms=1000 * SECONDS, date="2024-03-14"),
    "a date and a share of the day": TABLE.assign(time=SECONDS / 86400, date="14 Mar 2024"),
    "a date and hhmmss": timed("%H%M%S").assign(date=20240314),
    "only digits": timed("%Y%m%d%H%M%S"),
    "UTC+2": timed("%Y-%m-%d 03:%M:%S UTC+2"),
    "JavaScript": timed("%a %b %d %Y 12:%M:%S GMT+1100 (AEDT)"),
    "a zone by name": timed("%Y-%m-%d %H:%M:%S WET"),
    "readsb in milliseconds": gzip.decompress(logs.readsb(ROWS)).replace(b"1710378000", b"1710378000000"),
    "hemispheres": TABLE.assign(lat=(-ROWS.lat).map("S {}".format), lon=ROWS.lon.map("{}° e".format)),
    "minutes and seconds": TABLE.assign(lat=sexagesimal(ROWS.lat, "S"), lon=sexagesimal(ROWS.lon, "E")),
    "hemispheres in one cell": in_one_cell("{south}S, {lon}E"),
    "WKT": in_one_cell("POINT ({lon} {lat})"),
    "units in the cells": ROWS.drop(columns="ft").assign(alt=ROWS.ft.map("{} ft".format)),
    "unit joined to the name": CSV.replace("Altitude (ft)", "ALTITUDEFT"),
    "grouped thousands": GROUPED,
    "grouped by points": GROUPED.to_csv(sep=";").translate(str.maketrans(".,", ",.")),
    "a height above the field": ROWS.drop(columns="ft").assign(height_ft=ROWS.ft - 1500),
    "a height above the sea": ROWS.rename(columns={"ft": "height_ft"}),
    "copied from Markdown": "```json\n" + TABLE.to_json(date_format="iso") + "\n```\n",
    "title and blank rows": "\ufeffMy flight, 14 March\n\n" + CSV.upper().replace("\n", "\n,,,\n"),
    "row of units": CSV.replace("Altitude (ft)", "Altitude\nUTC,deg,deg,feet"),
    "row numbers as id": TABLE.to_csv(index_label="id"),
    "notes of two lines": TABLE.assign(note="a\nb").to_csv(),
    "unsorted and repeated": pd.concat([TABLE, TABLE]).sample(frac=1, random_state=0).to_csv(index=False),
    "above the field": ROWS.assign(ft=ROWS.ft - 1500).rename(columns={"ft": "AGL_ft"}).to_csv(),
    "KML in UTF-16": ("\n" + logs.kml(ROWS)).encode("utf-16"),
    "Mac zip": zipped(
        {"a/1.csv": CSV, "a/2.csv": "", "__MACOSX/a/._1.csv": "\0\5", "notes.txt": "Sunny day"}
    ),
    "zips in a zip": zipped({"a.kmz": zipped({"doc.kml": logs.kml(ROWS)})}, zipfile.ZIP_BZIP2),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_every_format_gives_the_path_flown(imported, tmp_path, content):
    (scene,), report = imported(content)
    atol = 1.2e-3 if content is SAVED["igc"] else 5e-4  # it holds thousandths of a minute
    np.testing.assert_allclose(np.column_stack([scene.position[:, :2], scene.height]), ARRIVAL, atol=atol)
    assert report.kept["arrivals_from_outside"] == 1
    (manifest,) = tmp_path.glob("*/processed_data/imported.json")
    assert json.loads(manifest.read_text())["scenes"]["train/1"]["start"] == START.isoformat()


def test_feet_or_metres_is_never_guessed(imported):
    content = CSV.replace("Altitude (ft)", "Altitude")
    with pytest.raises(InputError, match="whether 'Altitude' is in feet or metres"):
        imported(content)
    assert "in ft according to --altitude-unit" in str(imported(content, altitude_unit="ft")[1])
    with pytest.raises(InputError, match=r"is the unit right.*it reads 4,921 ft, the field 1,500 ft"):
        imported(content, altitude_unit="m")


def test_the_datum_can_be_given(imported):
    rows = ROWS.assign(ft=ROWS.ft - 1499)
    with pytest.raises(InputError, match=r"and the datum.*it reads 1 ft, the field 1,500 ft"):
        imported(rows)
    (scene,), _ = imported(rows, altitude_datum="field")
    np.testing.assert_allclose(scene.height, ARRIVAL[:, 2], atol=5e-4)


def test_a_flight_without_dates_may_pass_midnight(imported):
    clock = (ROWS.time - pd.Timedelta(minutes=62)).dt.strftime("%H:%M:%S")
    (scene,), _ = imported(TABLE.assign(time=clock))
    np.testing.assert_allclose(scene.position[:, :2], ARRIVAL[:, :2], atol=5e-4)


def test_logs_with_no_fix_are_passed_over_and_counted(imported):
    no_fix = [logs.g1000(ROWS.assign(lat=blank, lon=blank)) for blank in ("", 0.0)]
    _, report = imported(*no_fix, CSV.partition("\n")[0], "", CSV)
    assert (report.kept["rows"], report.dropped["files without tracks"]) == (len(ROWS), 4)


def test_an_ambiguous_date_needs_its_order(imported):
    first, second = (timed(f"{date} %H:%M:%S").to_csv() for date in ("01/02/2024", "02/01/2024"))
    with pytest.raises(InputError, match="line 2: the date '01/02/2024' is ambiguous"):
        imported(first)
    assert imported(first, second, dates="dmy")[1].kept["days"] == 2


def test_columns_can_be_named(imported):
    other = table(log(ARRIVAL * [1, -1, 1]))
    both = pd.concat([TABLE.assign(Glider="A"), other.assign(Glider="B")]).to_csv()
    with pytest.raises(InputError, match=r"in two places.*--column aircraft=NAME"):
        imported(both)
    assert imported(both, columns={"aircraft": "glider"})[1].kept["aircraft"] == 2
    with pytest.raises(InputError, match="no file has a column 'Plane'"):
        imported(CSV, columns={"aircraft": "Plane"})


@pytest.mark.parametrize("usual", [{}, {"alt": 1}, {"alt_m": 900}], ids=["missing", "no unit", "usable"])
def test_a_mistyped_column_is_pointed_out_whatever_else_it_causes(imported, usual):
    own = TABLE.rename(columns={"Altitude (ft)": "level_ft"}).assign(**usual).to_csv()
    with pytest.raises(InputError, match=r"^--column altitude=levle_ft: no file.*did you mean 'level_ft'"):
        imported(own, columns={"altitude": "levle_ft"})


def test_other_tables_beside_the_tracks_are_passed_over(imported):
    others = {
        "staff.csv": "name,position,salary\nAl,pilot,3\n",
        "team.csv": "name,position,height,date\nAl,guard,190,2020-01-01\n",
        "places.csv": "name,lat,lon,elevation\nA,1,2,3\n",
        "joined.csv": "id,id,name\n1,2,3\n",
    }
    _, report = imported(zipped(others | {"tracks.csv": CSV}))
    assert (report.kept["rows"], report.dropped.total()) == (len(ROWS), len(others))
    with pytest.raises(InputError, match=r"tracks\.csv, line 1: no column for the time"):
        imported(zipped({"notes.txt": "Sunny day", "tracks.csv": CSV.replace("time", "moment")}))


BAD = {
    r"never comes within 9 km of EAST; .* is 111 km away$": ROWS.assign(lat=ROWS.lat + 1),
    "latitude and longitude swapped": CSV.replace("lat,lon", "lon,lat"),
    "longitude the wrong sign": ROWS.assign(lon=-ROWS.lon),
    "latitude the wrong sign": ROWS.assign(lat=-ROWS.lat),
    r"line 3: '-37.\d+, east' is not a position": ROWS.assign(lon="east"),
    "line 2: the time '00:00.0' has lost its hours": timed("%M:%S.0"),
    "Samples are 30 s apart; give a larger --max-gap": ROWS[::30],
    "Samples are only 0.017 s apart": TABLE.assign(time=SECONDS / 60),
    "line 2: altitude '2.511' is ambiguous": re.sub(r",(\d)(\d{3}),80", r",\1.\2,80", logs.flightradar(ROWS)),
    "x-tar": tarred(CSV),
    "x-xz": lzma.compress(CSV.encode()),
    "declares default attributes": '<!DOCTYPE kml [<!ATTLIST a b CDATA "c">]><kml><a/></kml>',
    "no column for the time": CSV.replace("time", "moment"),
    "line 3: '14/03/2024' is not a time": timed("%d/%m/%Y").to_csv(),
    "times have lost their seconds": timed("%Y-%m-%d %H:%M").to_csv(),
    "line 2: 6 values .* decimal commas": CSV.replace(".", ","),
    "never exceeds 2.511 ft": ROWS.assign(ft=ROWS.ft / 1000),
    "no altitude": ROWS.assign(ft=0),
    "the file is empty": "",
    "line 2: not JSON": '[{"lat": 1},\n{"lat": ',
    "'path' is not as in the OpenSky track format: not enough values": '{"icao24": "a", "path": [[1, 2]]}',
    "'trace' is not as in the readsb trace format: it lacks 'timestamp'": '{"trace": [[1, 2, 3, 4]]}',
    "HFDTE 310224 is not a day": logs.igc(ROWS).replace("140324", "310224"),
    "holds no B record": "AXXX001\nHFDTE140324\n",
    "too deep": "[" * 100_000,
    "no positions with times": "<kml><Placemark><LineString/></Placemark></kml>",
    "line 2: not XML": "<gpx>\n<trk></gpx>",
    "declares XML entities": '<!DOCTYPE kml [<!ENTITY a "aaaa">]><kml>&a;</kml>',
    "nested more than 64 deep": "<kml>" + "<a>" * 100 + "</a>" * 100 + "</kml>",
    "not a whole gzip": gzip.compress(CSV.encode())[:-20],
    "zips are nested": zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"d.csv": CSV})})})}),
    "Office document": zipped({"[Content_Types].xml": ""}),
}


@pytest.mark.parametrize(("message", "content"), BAD.items(), ids=list(BAD))
def test_a_refusal_names_the_cause_and_writes_nothing(imported, tmp_path, message, content):
    with pytest.raises(InputError, match=message):
        imported(content)
    assert not list(tmp_path.glob("set*"))


def test_xml_cannot_grow_past_the_limit(imported, monkeypatch):
    monkeypatch.setattr("planner.files.xml._MAX_TAGS", len(ROWS))
    with pytest.raises(InputError, match=f"limit of {len(ROWS)} tags"):
        imported(logs.gpx(ROWS))


@pytest.mark.parametrize(
    "content", [gzip.compress(CSV.encode()), zipped({"a.csv": CSV})], ids=["gzip", "zip"]
)
def test_an_archive_cannot_grow_past_the_limit(imported, monkeypatch, content):
    monkeypatch.setattr(archives, "MAX_FILE_BYTES", len(CSV) - 1)
    with pytest.raises(InputError, match="limit"):
        imported(content)
