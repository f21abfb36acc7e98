// The bar chart, and the readout that a pointer or the arrow keys move along it.

/** @import {Series} from "./api.js" */
import { find } from "./dom.js";
import { compact, counted, wallClock, wallSeconds } from "./format.js";

const margin = { top: 10, bottom: 24, left: 46 };
const tickSeconds = [1, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 604800];
const firstMonday = 4 * 86400;

const frame = find("#chart");
const canvas = find("svg", frame);
const readout = find("#readout");

/** @type {Series} */
let series = { step_seconds: 1, points: [] };
/** @type {number[]} When each bar begins, in wallSeconds. */
let starts = [];
/** The index of the bar that is read out, or -1. */
let chosen = -1;

/**
 * @param {Series} latest
 * @param {boolean} ofDays
 */
export function showChart(latest, ofDays) {
  series = latest;
  starts = series.points.map((point) => wallSeconds(point.time, ofDays));
  draw();
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} [text]
 */
function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}

/**
 * Returns a round gap between grid lines, of which about four reach the peak.
 * @param {number} peak
 */
function gridGap(peak) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, peak / 4)));
  return power * ([1, 2, 5].find((m) => m * power * 5 >= peak) ?? 10);
}

function barPitch() {
  return (frame.clientWidth - margin.left) / series.points.length;
}

function draw() {
  const width = frame.clientWidth;
  if (width === 0 || series.points.length === 0) return;
  const floor = frame.clientHeight - margin.bottom;
  const peak = Math.max(1, ...series.points.map((p) => p.count));
  const gap = gridGap(peak);
  const ceiling = Math.ceil(peak / gap) * gap;
  /** @param {number} count */
  const heightOf = (count) => (count / ceiling) * (floor - margin.top);

  const shapes = [];
  for (let count = 0; count <= ceiling; count += gap) {
    const y = Math.round(floor - heightOf(count)) + 0.5;
    shapes.push(
      shape("line", { x1: margin.left, x2: width, y1: y, y2: y }),
      shape("text", { x: margin.left - 8, y: y + 4, "text-anchor": "end" }, compact(count)),
    );
  }
  const pitch = barPitch();
  const barWidth = pitch - Math.min(3, pitch / 4);
  series.points.forEach((point, i) => {
    const height = point.count > 0 ? Math.max(1.5, heightOf(point.count)) : 0;
    const kind = i === chosen ? "chosen" : point.partial ? "partial" : "";
    shapes.push(shape("rect", { x: margin.left + i * pitch, y: floor - height, width: barWidth, height, rx: Math.min(2, barWidth / 4), class: kind }));
  });
  canvas.replaceChildren(...shapes, ...timeLabels(pitch, floor + 18));
  showReadout(pitch);
}

/**
 * Labels the bars that begin at round local times, as densely as there is room.
 * @param {number} pitch
 * @param {number} y
 */
function timeLabels(pitch, y) {
  const step = series.step_seconds;
  const least = (100 / pitch) * step;
  const every = tickSeconds.find((s) => s >= least && s % step === 0) ?? Math.ceil(least / step) * step;
  return starts.flatMap((start, i) => {
    const x = margin.left + (i + 0.5) * pitch;
    const round = (start - firstMonday) % every < step;
    const fits = x < frame.clientWidth - 36;
    return round && fits ? [shape("text", { x, y, "text-anchor": "middle" }, wallClock(start, every))] : [];
  });
}

/** @param {number} pitch */
function showReadout(pitch) {
  const point = series.points[chosen];
  readout.hidden = !point;
  if (!point) return;
  const overDays = starts[starts.length - 1] - starts[0] > 86400;
  readout.textContent = `${wallClock(starts[chosen], Math.max(series.step_seconds, overDays ? 3600 : 1))} · ${counted(point.count, "hit")}${point.partial ? ", incomplete" : ""}`;
  const left = margin.left + (chosen + 0.5) * pitch - readout.offsetWidth / 2;
  readout.style.left = `${Math.max(0, Math.min(left, frame.clientWidth - readout.offsetWidth))}px`;
}

/** @param {number} index */
function choose(index) {
  if (index === chosen) return;
  chosen = index;
  draw();
}

/** @param {PointerEvent} event */
function follow(event) {
  choose(Math.max(-1, Math.floor((event.clientX - frame.getBoundingClientRect().left - margin.left) / barPitch())));
}

frame.addEventListener("pointerdown", follow);
frame.addEventListener("pointermove", follow);
frame.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && choose(-1));
frame.addEventListener("blur", () => choose(-1));
frame.addEventListener("keydown", (event) => {
  const last = series.points.length - 1;
  /** @type {Record<string, number>} */
  const moves = { ArrowLeft: chosen < 0 ? last : Math.max(0, chosen - 1), ArrowRight: Math.min(last, chosen + 1), Home: 0, End: last, Escape: -1 };
  if (event.key in moves && !event.altKey && !event.metaKey) {
    event.preventDefault();
    choose(moves[event.key]);
  }
});
new ResizeObserver(draw).observe(frame);
