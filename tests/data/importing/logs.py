"""One made-up flight, as each kind of recorder would write it."""

import gzip
import json

import numpy as np
import pandas as pd

from planner.airports import to_globe
from planner.airports.projection import moved
from planner.flight.airport import Airport, Threshold
from tests.data import synthetic

_R1 = Threshold("09", -37.5, 145.2)
AIRPORT = Airport("EAST", 1.2, 0.4572, thresholds=(_R1, moved(Threshold("27", -37.5, 145.2), 90, 1.2)))
START = pd.Timestamp("2024-03-14 01:00:00", tz="UTC")
ARRIVAL = synthetic.arrival(np.random.default_rng(0), AIRPORT)
METAR = "YXXX 140100Z 36010G20KT 9999 FEW030 20/10 Q1013 TEMPO 18030KT"


def log(path=ARRIVAL, start=START, error_ft=0):
    """Columns `time`, `lat`, `lon` and `ft`."""
    latitude, longitude = to_globe(AIRPORT, *path.T[:2])
    feet = ((path[:, 2] + AIRPORT.elevation_km) / 0.0003048 + error_ft).round()
    time = start + pd.to_timedelta(np.arange(len(path)), "s")
    return pd.DataFrame(
        {"time": time, "lat": latitude.round(7), "lon": longitude.round(7), "ft": feet.astype(int)}
    )


def table(rows):
    return rows.rename(columns={"ft": "Altitude (ft)"})


def _seconds(rows):
    return (rows.time - pd.Timestamp(0, tz="UTC")) // pd.Timedelta(seconds=1)


def _lines(rows, header, line):
    iso = rows.time.dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    cells = rows.assign(m=rows.ft * 0.3048, s=_seconds(rows), iso=iso).to_dict("records")
    return "\n".join([header, *(line.format(**row) for row in cells)]) + "\n"


def trajair(rows, metar=METAR):
    header = "ID,Time,Date,Altitude,Speed,Heading,Lat,Lon,Age,Range,Bearing,Tail,Metar"
    return _lines(rows, header, "7,{time:%H:%M:%S}.000,{time:%m/%d/%Y},{ft},,,{lat},{lon},1,2,3,N1," + metar)


def tartan(rows):
    header = "ID,Time,Date,Altitude,Speed,Heading,Lat,Lon,Age,Range,Bearing,Tail,AltisGNSS"
    time = "\"[u'{time:%H}', u'{time:%M}', u'{time:%S}.0']\",\"[{time.year}, {time.month}, {time.day}]\""
    lines = _lines(rows, header, "7," + time + ",{ft},,,{lat},{lon},1,2,3,N1,False").split("\n")
    cut_off = [
        lines[-9][:14],
        lines[-9][: lines[-9].index(",145.2") + 6],
        lines[9][:50] + lines[10],
        "\0" * 40,
    ]
    return "\n".join([*lines[:5], *cut_off, *lines[5:]])


def g1000(rows):
    header = '#airframe_info, a="1"\n#yyy-mm-dd, hh:mm:ss, hh:mm, degrees, degrees, ft, ft, kt\n'
    header += "  Lcl Date, Lcl Time, UTCOfst,  Latitude, Longitude, AltB,  AltMSL, IAS\n" + "    ," * 7
    local = rows.assign(local=rows.time + pd.Timedelta(hours=11))
    text = _lines(local, header, "{local:%Y-%m-%d}, {local:%H:%M:%S},  +11:00, {lat}, {lon}, 9, {ft:7}, 80")
    return text + "2024-03-14, 12:3"


def flightradar(rows):
    return _lines(
        rows, "Timestamp,UTC,Callsign,Position,Altitude,Speed", '{s},{iso},VHX,"{lat},{lon}",{ft},80'
    )


def opensky(rows):
    """Its rows are stamped a little after their positions."""
    columns = {"icao24": "7c0001", "baroaltitude": rows.ft * 0.3048, "lastposupdate": _seconds(rows)}
    return rows.drop(columns="ft").assign(time=rows.time + pd.Timedelta(seconds=3), **columns).to_parquet()


def traffic(rows):
    named = rows.set_axis(["timestamp", "latitude", "longitude", "altitude"], axis=1)
    records = named.assign(timestamp=_seconds(rows) * 1000, icao24="7c0001").to_json(orient="records")
    return gzip.compress(records.encode())


def readsb(rows):
    trace = [[i, row.lat, row.lon, row.ft, 80, None] for i, row in enumerate(rows.itertuples())]
    for point in trace[-15:]:
        point[3] = "ground"
    return gzip.compress(
        json.dumps({"icao": "7c0001", "timestamp": int(_seconds(rows)[0]), "trace": trace}).encode()
    )


def kml(rows):
    header = '<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="k" xmlns:gx="g"><Placemark><gx:Track>'
    return (
        _lines(rows, header, "<when>{iso}</when><gx:coord>{lon} {lat} {m}</gx:coord>")
        + "</gx:Track></Placemark></kml>"
    )


def kml_of_points(rows):
    point = (
        "<TimeStamp><when>{iso}</when></TimeStamp><Point><coordinates>{lon},{lat},{m}</coordinates></Point>"
    )
    return _lines(rows, "<kml>", f"<Placemark>{point}</Placemark>") + "</kml>"


def gpx(rows):
    point = '<trkpt lat="{lat}" lon="{lon}"><ele>{m}</ele><time>{iso}</time></trkpt>'
    return _lines(rows, '<gpx xmlns="g"><trk><trkseg>', point) + "</trkseg></trk></gpx>"


RECORDERS = [trajair, tartan, g1000, flightradar, opensky, traffic, readsb, kml, kml_of_points, gpx]
