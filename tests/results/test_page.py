"""The report in a real browser, with no network. What it shows is checked against the run's own tables."""

import json
import re
import shutil
from base64 import b64encode
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from planner import results
from planner.results.report.viewer import pack
from tests.cli.harness import succeed
from tests.results.flown import fly

pytestmark = pytest.mark.slow

HOSTILE = "=<img src=x onerror=alert(1)>$\\frac$&_%"
FEET = 1 / 0.0003048
RULES = """// </pre></script><script>alert(1)</script>
slow = G(final -> airspeed < 66kt and abs(bank) < 25)
climbs = departure -> F[0,90](height > 500ft)
never = G(height > 9000ft -> speed < 100kt)
"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def visit(browser):
    """Opens a page, which must ask for nothing else, and raise no error or dialog."""
    pages, events = [], []

    def opened(file, address="", width=1280):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}, offline=True))
        for event in ("dialog", "console", "pageerror"):
            page.on(event, lambda what: events.append(what))
        page.on("request", lambda request: request.url == file.as_uri() or events.append(request))
        page.goto(file.as_uri() + address)
        page.wait_for_selector("#viewer[aria-busy=false]")
        return page

    yield opened
    for page in pages:
        page.close()
    assert not events


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    """Aircraft that take no notice of each other, under rules that are only watched."""
    folder = tmp_path_factory.mktemp("runs")
    (folder / "local.stl").write_text(RULES)
    settings = {"episodes": 6, "aircraft": 4, "ignore_traffic": True, "watch": [folder / "local.stl"]}
    return results.Run(fly(folder / HOSTILE, **settings))


@pytest.fixture(scope="module")
def report(blind):
    results.write_report(blind, out := blind.path.parent / "report.html")
    return out


def rows(page, table):
    """Those that are shown."""
    headings = page.locator(f"#{table} th").all_inner_texts()
    cells = page.eval_on_selector_all(
        f"#{table} tbody tr", "rows => rows.map(r => [...r.cells].map(c => c.textContent))"
    )
    return pd.DataFrame(cells, columns=headings)


def number(text):
    return float(re.search(r"-?[\d,.]+", text.rpartition(": ")[2])[0].replace(",", ""))


def readings(page):
    texts = page.locator(".reading > span").all_text_contents()
    return {text.rpartition(": ")[0]: number(text) for text in texts if ": n/a" not in text}


def labels(page):
    return page.eval_on_selector_all(
        "#map text", "texts => texts.map(t => [t.textContent, t.getBoundingClientRect()])"
    )


def test_the_table_sorts_and_filters_every_flight(visit, report, blind):
    page, flights = visit(report), blind.table("episodes")
    assert page.locator("#flights .pages output").inner_text() == "1 to 15 of 24"
    for _ in range(2):
        page.locator("#flights").get_by_role("button", name="time (s)").click()
    assert rows(page, "flights")["time (s)"].astype(int).tolist() == flights["seconds"].nlargest(15).tolist()
    page.locator("#flights").get_by_label("Filter by separation").fill("<1")
    assert 0 < len(rows(page, "flights")) == (flights["separation"] < 0.995).sum()
    page.locator("#flights").get_by_label("Filter by separation").fill("")
    page.locator("#flights").get_by_label("Filter by episode").fill("4")
    page.get_by_label("Search Flights").fill("slow")
    broken = blind.table("rules").query("episode == 4 and rule == 'slow' and not satisfied")
    assert sorted(rows(page, "flights")["aircraft"].astype(int)) == broken["aircraft"].tolist() != []


def test_a_flight_shows_its_stored_path_and_each_margin_in_its_own_unit(visit, report, blind):
    flight = next(blind.table("episodes").query("success and goal in ['R1', 'R2']").itertuples())
    path = blind.table("trajectories").query(f"episode == {flight.episode} and aircraft == {flight.aircraft}")
    before, now = path.iloc[-9], path.iloc[-8]
    page = visit(report, f"#run=0&episode={flight.episode}&aircraft={flight.aircraft}&t={now['t']:.0f}")
    shown, knots = readings(page), np.hypot(now["x"] - before["x"], now["y"] - before["y"]) * 3600 / 1.852
    assert shown["height"] == pytest.approx(now["height"] * FEET, abs=1)
    assert shown["airspeed"] == pytest.approx(knots, abs=0.1)
    assert shown["margin of airspeed < 66kt"] == pytest.approx(66 - knots, abs=0.1)
    idle = page.locator(".chart", has_text="climbs")
    assert idle.inner_text() == "climbs did not apply" and not idle.locator("svg").count()


def test_each_rule_has_a_row_that_leads_to_its_least_margin(visit, report, blind):
    page, stored = visit(report), blind.table("rules").query("applied").groupby("rule")
    shown = rows(page, "rules").set_index("rule")
    assert shown.loc["never", ["applied", "least margin"]].tolist() == ["0", "never applied"]
    assert shown.loc["climbs", "text"] == "departure -> F[0,90](height > 500ft)"
    assert shown["kept"].drop("never").astype(int).to_dict() == stored["satisfied"].sum().to_dict()
    assert shown["least margin"]["climbs"] == f"{stored['margin'].min()['climbs']:g} s"
    floor = shown["least margin"]["floor"]
    assert floor.endswith(" ft") and number(floor) == pytest.approx(
        stored["robustness"].min()["floor"] * FEET, abs=1
    )
    page.locator("#rules").get_by_role("link", name="floor").click()
    chart = page.locator(".chart", has_text="floor")
    assert (
        chart.locator("figcaption").inner_text()
        == f"floor kept by {floor} in {shown['measured in']['floor']}"
    )
    assert number(chart.locator(".reading").text_content()) == pytest.approx(number(floor), abs=2)


@pytest.mark.parametrize("width", [1280, 390])
def test_an_encounter_takes_the_map_to_its_moment_with_labels_that_can_be_read(visit, report, blind, width):
    page, pair = visit(report, width=width), results.closest_approaches(blind).iloc[0]
    assert pair["separation"] < 1
    assert f"aircraft {pair['aircraft']} and {pair['other']} in episode {pair['episode']}" in page.inner_text(
        "#verdict"
    )
    assert number(rows(page, "encounters")["across (ft)"][0]) == pytest.approx(
        pair["horizontal_km"] * FEET, abs=1
    )
    page.locator("#encounters tbody td").nth(2).click()
    assert float(page.input_value("#clock")) == pytest.approx(pair["t"], abs=0.01)
    other, across = re.search(r"aircraft (\d+), ([\d,]+) ft across", page.inner_text("#traffic-now")).groups()
    assert (int(other), number(across)) == (
        pair["other"],
        pytest.approx(pair["horizontal_km"] * FEET, abs=15),
    )
    assert page.locator("#map .ring.too-near").count() == 2
    for _ in range(2):  # close up, and from so far that the two are one dot
        texts, boxes = zip(*labels(page), strict=True)
        assert {str(pair["aircraft"]), str(pair["other"]), "N"} <= {text.partition(":")[0] for text in texts}
        assert min(box["height"] for box in boxes) >= 13
        for a, b in combinations(boxes, 2):
            assert (
                a["right"] <= b["left"]
                or b["right"] <= a["left"]
                or a["bottom"] <= b["top"]
                or b["bottom"] <= a["top"]
            )
        page.click("#zoom-out", click_count=6)
    assert {"08 (R1)", "26 (R2)"} & set(texts)
    for summary in page.locator("summary").all():
        summary.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_keyboard_does_it_all_and_the_controls_agree_after_back(visit, report):
    page = visit(report)

    def state():
        drawn = page.locator("#map .symbol.own").get_attribute("transform")
        return page.inner_text("#flight-title"), page.input_value("#clock"), page.input_value("#time"), drawn

    page.locator("#flights tbody a").nth(3).press("Enter")
    assert page.evaluate("document.activeElement.id") == "viewer"
    opened = state()
    for key in "Tab", "Tab", "Tab", "Tab", "Enter", "Enter", "Tab", "Tab", "ArrowRight":
        page.keyboard.press(key)
    stepped = state()
    assert int(stepped[1]) == int(stepped[2]) == int(opened[1]) + 3 and stepped[3] != opened[3]
    page.wait_for_url(f"**t={stepped[1]}")
    for key in "-", "ArrowLeft":
        drawn = state()[3]
        page.press("#map", key)
        assert state()[3] != drawn
    page.locator("#encounters tbody a").first.press("Enter")
    page.press("#play", "Enter")
    page.go_back()
    assert state() == stepped and page.inner_text("#play") == "Play"
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("#viewer[aria-busy=false]")
    assert state() == stepped
    page.press("#play", "Enter")
    page.wait_for_function(f"() => document.getElementById('time').value > {stepped[1]} + 5")


def test_several_runs_and_users_text(visit, blind, plain, replayed, week, tmp_path):
    out, export = tmp_path / "report.html", tmp_path / "export"
    flags = "--out", out, "--data", week, "--export", export, "--units", "metric", "--json"
    said = json.loads(succeed("report", blind.path, plain, replayed, *flags))["verdict"]
    assert "replayed is unfinished" in said[-2] and "differ in their rules" in said[-1]
    assert all((export / f"{name}.pdf").read_bytes().startswith(b"%PDF") for name in ("by-key", "worst-1"))

    page = visit(out, width=390)
    assert HOSTILE in page.inner_text("#flight-title")
    assert HOSTILE in rows(page, "results")["agent"].tolist()
    assert "</script><script>alert(1)</script>" in page.locator("#rule-files").text_content()
    assert re.search(r"m/s \(-[\d.]+ kt\)", page.inner_text("#rules"))  # as the rule is written
    page.locator("#rules").evaluate("section => section.remove()")
    assert not re.search(r"\d (ft|kt|NM)\b|\((ft|kt|NM)\)", page.inner_text("main"))
    differences = results.compare([blind, plain, replayed], rows(page, "results")["agent"][0]).dropna(
        subset="low"
    )
    for bar, row in zip(
        page.locator(".interval").all(), differences.query("measure == 'passed'").itertuples(), strict=False
    ):
        low, high = (float(bar.locator("line").last.get_attribute(end)[:-1]) - 50 for end in ("x1", "x2"))
        assert low / (high - low) == pytest.approx(row.low / (row.high - row.low), abs=0.03)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").first.click()
    assert download.value.path().read_bytes() == (export / "results.csv").read_bytes()


def test_each_override_is_told_with_its_reason_and_leads_to_its_moment(visit, tmp_path):
    run = results.Run(fly(tmp_path / "run", episodes=3, aircraft=8, sims=4))
    results.write_report(run, out := tmp_path / "report.html")
    overrides, heights = run.table("overrides"), run.table("trajectories")
    met = next(overrides.dropna(subset="other").query("action != 'wait'").itertuples())
    own = overrides[(overrides["episode"] == met.episode) & (overrides["aircraft"] == met.aircraft)]
    page = visit(out, f"#run=0&episode={met.episode}&aircraft={met.aircraft}")
    assert page.inner_text("#overrides-note").startswith(f"In {len(own)} of its")
    for told, row in zip(page.locator("#overrides li").all_inner_texts(), own.itertuples(), strict=True):
        assert told.startswith(f"{row.t} s “{row.action}”") and (pd.isna(row.rule) or row.rule in told)
    page.locator("#overrides li", has_text=f"aircraft {met.other:.0f}").get_by_text(
        f"{met.t} s", exact=True
    ).click()
    theirs = heights.set_index(["episode", "aircraft", "t"])["height"][met.episode, int(met.other), met.t]
    assert page.input_value("#clock") == str(met.t) and page.locator("#map .symbol.override").count()
    assert readings(page)[f"aircraft {met.other:.0f}"] == pytest.approx(theirs * FEET, abs=1)


def test_a_day_shows_who_waits_and_who_never_flew(visit, saturated, tmp_path):
    results.write_report(saturated, out := tmp_path / "day.html")
    flights, skipped = (results.read(saturated, table) for table in ("episodes", "skipped"))
    last = flights.loc[flights["waited_s"].idxmax()]
    page = visit(out, f"#run=0&episode=0&aircraft={last['aircraft']}&t={last['due_t']}")
    listed = rows(page, "flights").set_index("aircraft")
    assert listed["result"].eq("not flown").sum() == len(skipped) > 0
    assert int(listed["wait (s)"][str(last["aircraft"])]) == last["waited_s"] > 0
    flying = (results.read(saturated, "trajectories")["t"] == last["due_t"]).sum()
    assert page.inner_text("#traffic-now").startswith(f"{flying} flying")
    assert any(re.match(rf"waiting: .*\b{last['aircraft']}\b", text) for text, _ in labels(page))


def test_packed_series_come_back_with_their_signs_and_gaps(visit, report):
    series = [
        np.array([-1e-9, 0, 1e-9, np.nan, 50, np.inf]),
        1e6 + np.arange(3) / 100,
        np.full(2, -0.3),
        np.array([]),
    ]
    script = "async text => (await unpack(text)).map(values => values())"
    margins, *others = visit(report).evaluate(script, b64encode(pack(series)).decode())
    assert margins[0] < 0 == margins[1] <= margins[2] and np.isnan(margins).tolist() == [0, 0, 0, 1, 0, 1]
    for back, values in zip(others, series[1:], strict=True):
        np.testing.assert_allclose(back, values, rtol=0, atol=1e-5)
