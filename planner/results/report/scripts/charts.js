// Small charts over time, which share one cursor.

const CHART = { height: 104, left: 52, right: 12, top: 8, bottom: 20 };

/**
 * Adds a chart from margins.py to `parent`, and returns the function that moves its cursor to a time.
 * `span` is the first and the last time, `marks` are those of the overrides, and `goTo` is told of clicks.
 */
function addChart(parent, chart, { span, marks, goTo }) {
  const caption = [html("b", {}, chart.title), " ", html("span", { class: chart.broken ? "broken" : "" }, chart.note)];
  const figure = parent.appendChild(html("figure", { class: "chart" }, html("figcaption", {}, caption)));
  const lines = chart.lines.map((line) => ({ ...line, values: line.values() }));
  const known = lines.flatMap((line) => line.values).filter(Number.isFinite);
  if (!known.length) return () => {};

  // Margins have a square-root scale, since what matters is near zero.
  const warp = chart.isMargin ? (value) => Math.sign(value) * Math.sqrt(Math.abs(value)) : (value) => value;
  const [least, most] = [Math.min, Math.max].map((pick) =>
    known.reduce((a, b) => pick(a, b), chart.isMargin ? 0 : known[0]),
  );
  const [low, high] = least < most ? [least, most] : [least, least + 1];
  const [width, floor] = [figure.clientWidth, CHART.height - CHART.bottom];
  const perSecond = (width - CHART.left - CHART.right) / (span[1] - span[0] || 1);
  const x = (t) => CHART.left + (t - span[0]) * perSecond;
  const y = (value) => floor - ((warp(value) - warp(low)) / (warp(high) - warp(low))) * (floor - CHART.top);
  const timeOf = (line, index) => line.start + index * line.every;

  const levels = chart.isMargin ? [0, low, ...[high, high / 4].filter(Boolean).map(roundDown)] : ticks(low, high, 2);
  const apart = levels.filter((level, at) => levels.slice(0, at).every((other) => Math.abs(y(other) - y(level)) > 13));
  const cursor = svg("path", { class: "cursor", d: `M0,0V${floor}` });
  const plot = svg(
    "svg",
    { height: CHART.height, role: "img", "aria-label": `${chart.title}, over time` },
    chart.isMargin &&
      svg("path", { class: "below-zero", d: `M${CHART.left},${y(0)}H${x(span[1])}V${floor + 4}H${CHART.left}` }),
    apart.flatMap((level) => [
      svg("path", { class: "grid", d: `M${CHART.left},${y(level)}H${x(span[1])}` }),
      svg("text", { x: CHART.left - 4, y: y(level) + 4, "text-anchor": "end" }, formatted(level)),
    ]),
    ticks(...span, Math.max(width / 170, 1)).map((t) =>
      svg("text", { x: Math.min(x(t), width - 22), y: CHART.height - 2, "text-anchor": "middle" }, seconds(t)),
    ),
    marks.map((t) => svg("path", { class: "override", d: `M${x(t)},${floor - 2}l4,7h-8z` })),
    lines.toReversed().map((line) => {
      const d = pathThrough(line.values.map((value, index) => [x(clamp(timeOf(line, index), ...span)), y(value)]));
      return svg("path", { class: `line ${line.look}`, d });
    }),
    cursor,
  );
  plot.onpointerdown = plot.onpointermove = (event) => {
    if (event.buttons) goTo(span[0] + (event.clientX - plot.getBoundingClientRect().left - CHART.left) / perSecond);
  };
  const reading = html("div", { class: "reading" });
  figure.append(reading, plot);

  return (t) => {
    cursor.setAttribute("transform", `translate(${x(t)})`);
    const readings = lines.map((line) => {
      const value = t < span[0] || t > span[1] ? NaN : line.values[Math.round((t - line.start) / line.every)];
      const shown = Number.isFinite(value) && t >= line.start ? `${formatted(value)} ${chart.unit}` : "n/a";
      return html("span", { class: line.look, title: line.name }, html("span", {}, line.name), `: ${shown}`);
    });
    reading.replaceChildren(...readings);
  };
}

/** At least about `fewest` round numbers from `low` to `high`. */
function ticks(low, high, fewest) {
  const step = roundDown((high - low || 1) / fewest);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}
