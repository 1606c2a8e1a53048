"use strict";
// Plays a day back on a canvas. playback.py describes its data; lengths are in metres.
const part = (name) => document.getElementById(`day-${name}`);
const day = JSON.parse(part("data").textContent);
const [canvas, slider] = [part("map"), part("time")];
const pen = canvas.getContext("2d");
const COLOURS = ["#0072B2", "#009E73", "#CC79A7"]; // arrivals, departures, circuits
const ALARM = "#D55E00";
const TRAIL_S = 60;

for (const { steps } of day.tracks) {
  for (let at = 3; at < steps.length; at++) steps[at] += steps[at - 3];
}
slider.min = Math.min(...day.tracks.map((track) => track.start));
slider.max = Math.max(...day.tracks.map((track) => track.end));
const flying = (t) => day.tracks.filter((track) => track.start <= t && t <= track.end);
// The map opens at a busy moment, as the day's first aircraft may be outside it.
const middles = day.tracks.map((track) => Math.round((track.start + track.end) / 2));
const counts = middles.map((t) => flying(t).length);
let now = middles[counts.indexOf(Math.max(...counts))];
let playing = false;

function place(track, t) {
  const flown = Math.max(t - track.start, 0);
  const sample = Math.min(Math.floor(flown / day.step), Math.max(track.steps.length / 3 - 2, 0));
  const span = Math.min(day.step, track.end - track.start - sample * day.step) || 1;
  const share = (flown - sample * day.step) / span;
  return [0, 1, 2].map((axis) => {
    const from = track.steps[3 * sample + axis];
    return from + share * ((track.steps[3 * sample + 3 + axis] ?? from) - from);
  });
}

function draw() {
  const scale = canvas.width / (2 * Number(part("reach").value));
  const spot = ([x, y]) => [canvas.width / 2 + (x - day.runway / 2) * scale, canvas.height / 2 - y * scale];
  const stroke = (colour, width, trace) => {
    Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: width });
    pen.beginPath();
    trace();
    pen.stroke();
  };
  const line = (points) => () => points.forEach((point) => pen.lineTo(...spot(point)));
  const circle = (centre, radius) => () => pen.arc(...spot(centre), radius * scale, 0, 2 * Math.PI);

  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.font = "20px system-ui, sans-serif";
  for (let radius = day.ring / 3; radius <= day.ring; radius += day.ring / 3) {
    stroke("#bbb", 1, circle([0, 0], radius));
    pen.fillText(`${radius / 1000} km`, ...spot([radius + 50, -300]));
  }
  stroke("#1b1b1b", 7, line([[0, 0], [day.runway, 0]]));

  const about = flying(now);
  const places = about.map((track) => place(track, now));
  about.forEach((track, index) => {
    const here = places[index];
    const tooNear = places.some(
      ([x, y, height], other) =>
        other !== index && Math.hypot(x - here[0], y - here[1]) < day.clear && Math.abs(height - here[2]) < day.above,
    );
    const colour = tooNear ? ALARM : COLOURS[track.kind];
    stroke(colour, 2, line(Array.from({ length: TRAIL_S / 2 }, (_, back) => place(track, now - 2 * back))));
    stroke(colour, tooNear ? 5 : 1, circle(here, day.clear / 2));
    stroke(colour, 8, circle(here, 4 / scale));
    const [x, y] = spot(here);
    pen.fillText(`${track.name} ${Math.round(here[2] / 3.048) * 10} ft${track.passed ? "" : " (fails)"}`, x + 14, y - 12);
  });
  const clock = [Math.floor(now / 3600), Math.floor(now / 60) % 60, Math.floor(now) % 60];
  part("clock").textContent = `${clock.map((n) => String(n).padStart(2, "0")).join(":")}, ${about.length} flying`;
  slider.value = now;
}

function play(wanted) {
  playing = wanted;
  part("play").textContent = playing ? "Pause" : "Play";
}

let lastFrame = 0;
function frame(stamp) {
  if (playing) {
    now = Math.min(now + (Math.min(stamp - lastFrame, 200) / 1000) * part("speed").value, slider.max);
    play(now < slider.max);
    draw();
  }
  lastFrame = stamp;
  requestAnimationFrame(frame);
}

part("play").onclick = () => {
  now = now < slider.max ? now : Number(slider.min);
  play(!playing);
};
slider.oninput = () => {
  now = Number(slider.value);
  draw();
};
part("reach").onchange = draw;
draw();
requestAnimationFrame(frame);
