import { colour, notRecordedSwatch, rampLegend } from "./colours.js";
import { button, choice, el, keepDrawn, keyHelp, labelled, note, swatch } from "./dom.js";
import { counted, formatMoment, formatTime } from "./format.js";
import { HeatMap } from "./heatmap.js";
import { Scene, gutter } from "./scene.js";
import { Tracks } from "./tracks.js";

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
    cells[layer].includes(255) ? notRecordedSwatch() : "",
    showsPath ? swatch(colour("text"), "critical path; that of a long run is coarsened") : "",
  ];
}

/** @param {HTMLElement} section @param {{view: import("./scene.js").Timeline, atFault: number[]}} data */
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
