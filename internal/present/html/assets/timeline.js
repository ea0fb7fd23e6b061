import { Stretch } from "./canvas.js";
import { colour, rampLegend } from "./colours.js";
import { button, choice, el, keepDrawn, keyHelp, labelled, note, swatch } from "./dom.js";
import { bytesOf, counted, firstWhere, formatMoment, formatTime } from "./format.js";
import { HeatMap } from "./heatmap.js";
import { Tracks } from "./tracks.js";

/** @typedef {{title: string, isCommunication: boolean, cells: string, oddness: number[]}} Layer */
/**
 * @typedef {object} Timeline
 * @property {number} lengthNS
 * @property {number[]} ranks
 * @property {number} bins
 * @property {Layer[]} layers
 * @property {import("./overview.js").Name[]} names
 * @property {import("./spans.js").PackedTrack[]} tracks
 * @property {{rank: number, start_ns: number, end_ns: number}[]} path
 * @property {string[]} notes
 */

/** The room for labels, left of the time axis. */
export const gutter = 120;

/** What the heat map and the tracks both show. A row is a rank's place among those in the report. */
export class Scene {
  /** @param {Timeline} timeline @param {number[]} atFault */
  constructor(timeline, atFault) {
    this.timeline = timeline;
    this.atFault = new Set(atFault);
    this.time = new Stretch(timeline.lengthNS, 100);
    this.rows = new Stretch(timeline.ranks.length, 1, true);
    this.cells = timeline.layers.map((layer) => bytesOf(layer.cells));
    this.layer = 0;
    this.chosenRow = -1;
    this.showsPath = false;
    this.width = 1;
    this.changed = () => {};
  }

  /** @param {number} rank @returns {number} -1 if the report does not have it */
  rowOf(rank) {
    const { ranks } = this.timeline;
    const row = firstWhere(ranks.length, (i) => ranks[i] >= rank);
    return ranks[row] === rank ? row : -1;
  }

  /** @param {number} ns */
  xOf(ns) {
    return gutter + ((ns - this.time.from) / this.time.length) * this.width;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.time.at((x - gutter) / this.width);
  }

  /** @param {number} factor @param {number} [fixedNS] */
  zoom(factor, fixedNS) {
    this.time.zoom(factor, fixedNS);
    this.changed();
  }

  /** Brings a row and its neighbours into view. @param {number} row */
  choose(row) {
    this.chosenRow = row;
    this.rows.centre(row + 0.5, Math.min(this.rows.length, 16));
  }

  reset() {
    this.time.reset();
    this.rows.reset();
    this.chosenRow = -1;
    this.changed();
  }

  /** The wheel scrolls the page, unless a key is held. @param {HTMLCanvasElement} canvas */
  followWheel(canvas) {
    canvas.addEventListener("wheel", (event) => {
      const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
      if (event.ctrlKey || event.metaKey) this.time.zoom(1.25 ** -Math.sign(event.deltaY), this.timeAt(event.offsetX));
      else if (isSideways) this.time.move((event.deltaX || event.deltaY) / this.width);
      else return;
      event.preventDefault();
      this.changed();
    }, { passive: false });
  }
}

/** @param {Scene} scene */
function describeView({ time, rows, timeline: { ranks } }) {
  const shown = rows.length === 1 ? `Rank ${ranks[rows.from]}` : `Ranks ${ranks[rows.from]} to ${ranks[rows.to - 1]}`;
  return `${shown}, from ${formatMoment(time.from, time.length / 100)} for ${formatTime(time.length)}`;
}

/** @param {Scene} scene */
function heatLegend({ timeline, layer, cells, showsPath }) {
  const { title, isCommunication } = timeline.layers[layer];
  return [
    rampLegend(colour(isCommunication ? "warm" : "cool").split(/\s+/), `${title}: 0%`, `100% of each ${formatTime(timeline.lengthNS / timeline.bins)}`),
    cells[layer].includes(255) ? swatch(`repeating-linear-gradient(135deg, ${colour("range")} 0 1px, transparent 1px 4px)`, "not recorded") : "",
    showsPath ? swatch(colour("text"), "critical path; that of a long run is coarsened") : "",
  ];
}

/** @param {HTMLElement} section @param {{view: Timeline, atFault: number[]}} data */
export function showTimeline(section, { view: timeline, atFault }) {
  const scene = new Scene(timeline, atFault);
  const [heatMap, tracks] = [new HeatMap(scene), new Tracks(scene)];
  const [status, legend] = [el("span", { class: "caption last", "aria-live": "polite" }), el("p", { class: "legend" })];
  const layer = choice(timeline.layers.map(({ title }) => title), () => scene.changed());
  const path = el("input", { type: "checkbox" });
  const rank = el("input", { type: "number", min: timeline.ranks[0], max: timeline.ranks[timeline.ranks.length - 1] });

  const turnTo = (/** @type {number} */ number) => {
    const row = scene.rowOf(number);
    if (row >= 0) scene.choose(row);
    scene.changed();
    if (row < 0) status.textContent = `Rank ${number} is not among the ${counted(timeline.ranks.length, "rank")} of this report`;
  };
  rank.onchange = () => rank.value && turnTo(Number(rank.value));
  path.onchange = () => scene.changed();
  scene.changed = () => {
    scene.layer = layer.selectedIndex;
    scene.showsPath = path.checked;
    rank.value = String(timeline.ranks[scene.chosenRow] ?? "");
    status.textContent = describeView(scene);
    if (timeline.layers.length > 0) legend.replaceChildren(...heatLegend(scene));
    tracks.lay();
    // A scroll bar beside the tracks narrows the heat map too, so that they keep one axis.
    scene.width = Math.max(1, tracks.canvas.clientWidth - gutter - 1);
    heatMap.draw();
    tracks.draw();
  };

  section.append(
    el("div", { class: "controls" },
      timeline.layers.length > 1 && labelled("Heat map", layer),
      timeline.ranks.length > 1 && labelled("Go to rank", rank),
      el("span", { class: "group" }, button("Zoom in", () => scene.zoom(2)), button("Zoom out", () => scene.zoom(0.5)), button("Show all", () => scene.reset())),
      timeline.path.length > 0 && timeline.layers.length > 0 && labelled("Critical path", path), status),
    el("div", { class: "stage" }, heatMap.canvas), legend, heatMap.remark, tracks.element,
    keyHelp("Drag, click or [Ctrl]-scroll to zoom in, and deeper levels appear. [+] [-] zoom, [0] shows all, and arrows move or step from span to span."),
    ...timeline.notes.map((text) => note(text)));
  keepDrawn(section, scene.changed);
  return (/** @type {number} */ number) => {
    scene.rows.reset();
    turnTo(number);
  };
}
