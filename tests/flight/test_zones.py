import json
import pickle
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import shapely
from pyproj import Transformer
from shapely.geometry import shape

from planner.airports import to_globe
from planner.errors import InputError
from planner.flight.airport import KBTP, Threshold
from planner.flight.projection import runway_bearing
from planner.flight.rulebook import Rulebook, stored_rulebook
from planner.flight.terrain import POSTS, Terrain
from planner.flight.zone_files import read_zones
from planner.flight.zones import Zone, Zones
from tests.flight.flying import arrival, fly_by_hand, make_world, tables
from tests.flight.places import MILL, VILLAGE, feature, geojson

KML = """<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://www.opengis.net/kml/2.2"><Document><name>All</name><Folder>
<Placemark><name>village</name><MultiGeometry><Polygon>
<outerBoundaryIs><LinearRing><coordinates>{}</coordinates></LinearRing></outerBoundaryIs>
<innerBoundaryIs><LinearRing><coordinates>{}</coordinates></LinearRing></innerBoundaryIs>
</Polygon></MultiGeometry></Placemark>
<Placemark><name> Old Mill </name><Point><coordinates>{}</coordinates></Point></Placemark>
<Placemark><Point><coordinates>0,0</coordinates></Point></Placemark>
</Folder></Document></kml>"""


def kml():
    rings = [*feature("", VILLAGE)["geometry"]["coordinates"], [feature("", MILL)["geometry"]["coordinates"]]]
    return KML.format(*("\n".join(f"{lon}, {lat},0" for lon, lat in ring) for ring in rings))


@pytest.fixture
def read(tmp_path):
    def reader(content, airport=KBTP):
        (tmp_path / "zones").write_text(content if isinstance(content, str) else json.dumps(content))
        return read_zones([tmp_path / "zones"], airport)

    return reader


@pytest.mark.parametrize("form", ["GeoJSON", "KML", "KMZ"])
def test_depth_is_signed_in_a_concave_polygon_with_a_hole(read, tmp_path, form):
    zones = read(geojson() if form == "GeoJSON" else kml())
    if form == "KMZ":
        with zipfile.ZipFile(tmp_path / "z.kmz", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("__MACOSX/._doc.kml", b"\0\5\26\7")
            archive.writestr("doc.kml", kml())
        zones = read_zones([tmp_path / "z.kmz"], KBTP)
    assert list(zones) == ["village", "Old Mill"]
    x, y = np.transpose([(2.5, 4.5), (2.5, 2.5), (3.7, 3.4), (1, 3)])  # within, the hole, the notch, beside
    assert zones["village"].over(x, y) == pytest.approx([0.5, -0.2, -0.4, -1], abs=1e-3)
    assert zones["village"].distance(x, y) == pytest.approx([0, 0.2, 0.4, 1], abs=1e-3)
    assert zones["Old Mill"].distance(0, 0) == pytest.approx(5, abs=1e-3)


def test_distances_are_shapelys_for_ragged_shapes():
    rng = np.random.default_rng(0)
    area = shapely.MultiPoint(rng.uniform(-5, 5, (80, 2))).buffer(0.7, 4)
    line = shapely.LineString(rng.normal(0, 0.5, (200, 2)).cumsum(axis=0))
    rings = tuple(map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(area))))
    zone, places = Zone(rings, (np.array(line.coords), np.array([[7.0, 7.0]]))), rng.uniform(-8, 8, (2000, 2))
    places[:500, 1] = np.resize(np.vstack(rings)[:, 1], 500)  # level with a corner
    points = shapely.points(places)
    depths = area.boundary.distance(points) * np.where(area.contains(points), 1, -1)
    assert len(rings) > 3 and zone.over(*places.T) == pytest.approx(depths)
    whole = shapely.GeometryCollection([area, line, shapely.Point(7, 7)])
    assert zone.distance(*places.T) == pytest.approx(whole.distance(points))


def shaped(kind, coordinates, name="it"):
    return {
        "type": "Feature",
        "properties": {"Name": name},
        "geometry": {"type": kind, "coordinates": coordinates},
    }


def box(west, east, south=-17.0, north=-16.0):
    return [[[west, south], [east, south], [east, north], [west, north], [west, south]]]


@pytest.mark.parametrize(
    "area", [shaped("Polygon", box(179, -179)), shaped("MultiPolygon", [box(179, 180), box(-180, -179)])]
)
def test_a_long_area_across_the_180th_meridian_is_one_with_edges_along_its_parallels(read, area):
    airport = replace(KBTP, thresholds=(Threshold("09", -16.01, 179.99), Threshold("27", -16.01, -179.99)))
    assert read(area, airport)["it"].over([0, 1.07], [0, 0]) == pytest.approx(1.1066, abs=1e-3)


LAT, LON = map(float, to_globe(KBTP, 0, 0))
SQUARE = feature("it", shapely.box(-2, -2, 2, 2))
FOOT = 0.0003048


def shelf(area, **properties):
    return feature("it", area) | {"properties": {"name": "it", **properties}}


def inside(zones, x, y, feet, ground_km=0):
    """At an altitude above the sea, after a round trip through run.json."""
    zones = Zones.from_record(json.loads(json.dumps(zones.for_flights().record(), allow_nan=False)))
    height = np.multiply(feet, FOOT) - KBTP.elevation_km
    [depth] = zones.signals([zones.signal("inside", "it")], x, y, height, height - ground_km).values()
    return depth


@pytest.mark.parametrize(
    "limits",
    [
        {"LOWALT": "2500", "HIGHALT": "4000"},
        {"floor": "2,500 ft MSL", "ceiling": "FL40"},
        {"floor_m": 762, "ceiling_ft_agl": 4000 - 1248},
        {"LOWER_VAL": 1252, "LOWER_UOM": "FT", "LOWER_CODE": "SFC", "UPPER_VAL": 40, "UPPER_UOM": "FL"},
        {
            "lowerLimit": {"value": 762, "unit": 0, "referenceDatum": 1},
            "upperLimit": {"value": 40, "unit": 6},
        },
    ],
)
def test_a_flight_may_pass_under_a_shelf_or_over_it(read, limits):
    zones = read(shelf(shapely.box(-2, -2, 2, 2), **limits))
    depths = inside(zones, [0] * 4, [0] * 4, [2000, 2600, 3800, 4300])
    assert depths / FOOT == pytest.approx([-500, 100, 200, -300], abs=0.5)
    assert zones["it"].over(0, 0) == pytest.approx(2, abs=1e-3)


def test_a_limit_above_the_ground_follows_the_terrain(read):
    hilly = replace(KBTP, terrain=Terrain(np.zeros((POSTS, POSTS), np.int16)))
    zones = read(shelf(shapely.box(-2, -2, 2, 2), floor="GND", ceiling="500 m AGL"), hilly)
    assert inside(zones, 0, 0, 1248 + 0.6 / FOOT, ground_km=0.2) == pytest.approx(0.1, abs=1e-3)


def test_shelves_of_one_name_are_one_zone_without_seams(read):
    core, around = shapely.box(-2, -2, 2, 2), shapely.box(-5, -5, 5, 5) - shapely.box(-2, -2, 2, 2)
    levels = [(core, "SFC", 3000), (core, 3000, "UNL"), (around, 4000, "UNL")]
    zones = read({"features": [shelf(area, lower=low, upper=high) for area, low, high in levels]})
    depths = inside(zones, [0, 2, 3, 2.1], [0] * 4, [3000, 6000, 3500, 2000])
    assert depths == pytest.approx([2, 2000 * FOOT, -500 * FOOT, -0.1], abs=1e-3)


def test_openair_has_points_circles_and_arcs_either_way(read):
    def at(x, y):
        latitude, longitude = to_globe(KBTP, x, y)
        return f"{int(latitude)}:{latitude % 1 * 60:.4f}N {int(-longitude):03}:{-longitude % 1 * 60:.4f} W"

    east = runway_bearing(KBTP)
    outlines = {
        "it": "DC 1 * a comment",
        "left": f"DB {at(-1.852, 0)}, {at(1.852, 0)}",
        "right": f"V D=-\nDP {at(0, 0)}\nDA 1, {east + 180}, {east}",
    }
    text = "".join(
        f"AC D\nAN {name}\nAL GND\nAH 3000ft\nV X={at(0, 0)}\n{outlines[name]}\n" for name in outlines
    )
    zones = read(text)
    assert inside(zones, [0, 1.8], [0, 0], [2500] * 2) == pytest.approx([500 * FOOT, 0.052], abs=1e-3)
    for name, side in ("left", 1), ("right", -1):
        assert zones[name].over([0, 0], [1.5 * side, -side]) == pytest.approx([0.352, -1], abs=1e-3)


def test_a_flaw_matters_only_in_a_zone_that_a_rule_names_and_only_near_zones_are_kept(read):
    bow_tie = feature("bow tie", shapely.Polygon([(0, 0), (1, 1), (1, 0), (0, 1)]))
    others = [feature(name, shapely.Point(km, 0)) for name, km in [("near", 8), ("far", 80), ("asked", 90)]]
    zones = read({"features": [bow_tie, *others]})
    assert {*Rulebook(KBTP, {"a.stl": "G(distance(asked) > 85)"}, zones=zones).zones} == {"near", "asked"}


def test_walls_and_a_tiny_loop_are_no_flaw(read):
    roof = shapely.Polygon([(-2, -2), (2, -2), (2, 2), (2.001, 1.999), (-2, 2)])
    wall = shapely.Polygon([(-2, -2), (2, -2), (2, -2), (-2, -2)])
    zone = read(feature("it", shapely.GeometryCollection([roof, wall])))["it"]
    assert not roof.is_valid and not zone.lines and zone.over(0, 0) == pytest.approx(2, abs=1e-3)


def test_a_projected_file_whose_names_lie_in_another_property(read, tmp_path):
    to_feet = Transformer.from_crs(4326, 2272, always_xy=True).transform
    square = shapely.transform(shape(SQUARE["geometry"]), to_feet, interleaved=False)
    features = [{"properties": {"site": "it", "FID": 1}, "geometry": square.__geo_interface__}]
    content = {"crs": {"properties": {"name": "urn:ogc:def:crs:EPSG::2272"}}, "features": features}
    assert read(content)["it"].over(1, 0) == pytest.approx(1, abs=1e-3)
    assert list(read_zones([f"{tmp_path / 'zones'}:fid"], KBTP)) == ["1"]


@pytest.mark.parametrize("form", ["fixed columns", "CSV"])
def test_clearance_is_the_straight_line_to_the_nearest_obstacle(read, form):
    def angle(degrees):
        minutes, seconds = divmod(round(abs(degrees) * 3600, 2), 60)
        return f"{minutes // 60:03.0f} {minutes % 60:02.0f} {seconds:05.2f}"

    rng, lines = np.random.default_rng(0), ["OAS,LATDEC,LONDEC,TYPE,AGL,AMSL"]
    masts, feet = rng.uniform(-40, 40, (400, 2)), rng.integers(1300, 3000, 400)
    for number, (lat, lon, top) in enumerate(zip(*to_globe(KBTP, *masts.T), feet, strict=True)):
        fixed = f" O US PA ST. MARY 2     {angle(lat)[1:]}N {angle(lon)}W T-L TWR    1 00300 {top:05} R 5 E"
        lines.append(f"42-{number:06}" + (f",{lat},{lon},TOWER,00300,{top:05}" if form == "CSV" else fixed))
    zones, places = read("\n".join(lines)), rng.uniform((-9, -9, 0), (9, 9, 1), (500, 3))
    apart = np.linalg.norm(places[:, None, :2] - masts, axis=2)
    gaps = np.hypot(apart, (places[:, 2:] - feet * FOOT + KBTP.elevation_km).clip(0))
    assert zones["42-000007"].distance(*places.T[:2]) == pytest.approx(apart[:, 7], abs=1e-3)
    stored = Zones.from_record(zones.for_flights().record())["obstacles"]
    assert len(stored.tops) < 400 and stored.clearance(*places.T) == pytest.approx(gaps.min(axis=1), abs=1e-3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            shaped("Polygon", [[[-80, 40], [-79, 41], [-79, 40], [-80, 41]]]),
            "self-intersection at -79.5, 40.5",
        ),
        (shaped("Polygon", [[[-80, 40], [-79, 41]]]), "'it' has a shape that cannot be read"),
        (shaped("Circle", [LON, LAT]), "cannot be read"),
        (shaped("Point", ["west", None]), "cannot be read"),
        (shaped("Polygon", []), "has no positions"),
        (shaped("Point", [LAT, LON]), "km from KBTP; positions are longitude and then latitude"),
        (shaped("Point", [587000, 4514000]), "has the position 587000, 4514000"),
        (shaped("LineString", [[LON, LAT], [float("nan"), LAT]]), "has the position nan"),
        ({"features": [shaped("Point", [LON, LAT]), shaped("Point", [LAT, LON])]}, "it has them swapped"),
        (shaped("Point", [-LON, LAT]), "'it' is 10,7"),
        (SQUARE | {"crs": {"properties": {"name": "EPSG:99999"}}}, "its crs is not one of EPSG's"),
        (SQUARE | {"properties": {"name": "it", "floor": "by NOTAM"}}, "has the floor 'by NOTAM'"),
        (SQUARE | {"properties": {"name": "it", "floor": 900, "ceiling": 800}}, "at or below its floor"),
        (SQUARE | {"properties": {"site": "it", "owner": "me"}}, "choose one of site, owner, as in --zones"),
        ("AC R\nAN it\nDP 40:48 N 79:57 W\nDC 2", "line 4: 'DC 2' is no point, nor an arc"),
        ("OAS,LATDEC,LONDEC,AMSL\nit,40.8,-80,1\nit,40.8,,1", "line 3: an obstacle needs"),
        ("OAS,LATDEC,AMSL\nit,40.8,1", "needs a column LONDEC"),
        ("lat,lon\n40.8,-80", "not GeoJSON, KML, OpenAir or"),
        ({"type": "Point", "coordinates": [LON, LAT]}, "no feature in it has both a name and a shape"),
        ({"features": [1]}, "neither a Feature nor a FeatureCollection"),
        ('{\n"features": [,]}', "line 2: not GeoJSON"),
        ("<kml>\n<Placemark></kml>", "line 2: not XML"),
        (KML.replace("village", "it").format("1,2 3", "", "4,5"), "'it' has a shape that cannot be read"),
        ("PK\x03\x04", "is not a whole zip file"),
        pytest.param("PK\x05\x06" + "\0" * 18, "holds no KML", id="an empty zip"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_feature_and_the_cause(read, content, cause):
    with pytest.raises(InputError, match=r"zones[:,] ") as caught:
        read(content)["it"]
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("inside(vilage)", "column 8: there is no zone 'vilage'; did you mean 'village'?"),
        ("inside(old_mill)", "is a point or a line, and has no inside"),
        ("clearance(village) > 1", "is not of a file of obstacles"),
        ("distance(village) > 5kt", "is a length, but '5kt' is a speed"),
    ],
)
def test_a_misused_zone_is_refused(read, rule, cause):
    with pytest.raises(InputError) as caught:
        Rulebook(KBTP, {"a.stl": rule}, zones=read(geojson()))
    assert cause in str(caught.value)


def test_a_rulebook_carries_its_zones_to_workers_and_into_run_json(read, tmp_path):
    rules = 'quiet = G(inside(village) -> height > 1500ft)\nmill = G(distance("Old Mill") > 1NM)'
    first = Rulebook(KBTP, {"a.stl": rules}, True, read(geojson()), {"b.stl": "F(distance(old_mill) < 1)"})
    (tmp_path / "zones").unlink()
    record = json.loads(json.dumps(first.record() | {"settings": {"replace_rules": True}}))
    for rulebook in (pickle.loads(pickle.dumps(first)), stored_rulebook(KBTP, record)):
        world, scenario = replace(make_world(), rulebook=rulebook), arrival(6, 4.5, 0.3, 180)
        played = fly_by_hand(world, scenario, [(90, 0, 0)])
        margins = tables(world, scenario, [played])["rules"]["robustness"].tolist()
        assert margins == pytest.approx([0.3 - 0.4572, 0.5 - 1.852, 0.5], abs=1e-3)
        assert rulebook.robustness(played.states[-1:])[0] == pytest.approx(margins[1])


def test_rules_without_zones_load_no_geometry():
    script = (
        "import sys; from planner.flight import airport, rulebook;"
        "rulebook.read_rulebook(airport.KBTP, [], False); print(*{'pyproj', 'shapely'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
