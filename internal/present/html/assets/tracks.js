import { canvasFont, fitted, onPointer, penFor } from "./canvas.js";
import { colour, notRecordedSwatch } from "./colours.js";
import { el, hideTip, note, onKeys, showTip, swatch } from "./dom.js";
import { clamp, counted, formatCount } from "./format.js";
import { SpanRow, spanHeight } from "./spans.js";
import { gutter } from "./scene.js";

const headingHeight = 20;

/** @type {Record<string, string>} */
const kindNames = {
  compute: "kernel", communication: "collective", messages: "other MPI", runtime: "GPU runtime call",
  copy: "copy", operator: "operator", function: "function", range: "range or step",
};

/** The timelines of the ranks that the heat map has in view. */
export class Tracks {
  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": "Timeline of calls and kernels" });
    this.title = el("h3");
    this.legend = el("p", { class: "legend" });
    this.remark = el("div");
    this.scroller = el("div", { class: "tracks" }, el("div", { class: "stage" }, this.canvas));
    this.element = el("div", {}, el("div", { class: "subtitle" }, this.title, this.legend), this.remark, this.scroller);
    /** @type {Map<number, SpanRow[]>} by rank */
    this.unpacked = new Map();
    /** @type {SpanRow[]} */
    this.rows = [];
    /** @type {{row: SpanRow, index: number} | null} */
    this.chosen = null;
    this.height = 0;
    this.listen();
  }

  listen() {
    const { scene } = this;
    const zoom = (/** @type {number} */ factor) => () => scene.zoom(factor, this.chosen ? this.middle() : undefined);
    onPointer(this.canvas, {
      isTimeOnly: true,
      hover: (at, event) => {
        const found = this.spanAt(at);
        if (found) showTip(event.clientX, event.clientY, found.row.describe(found.index));
        else hideTip();
      },
      click: (at) => {
        this.chosen = this.spanAt(at);
        if (this.chosen) this.zoomToChosen();
        else if (at.x >= gutter) scene.zoom(4, scene.timeAt(at.x));
      },
      drag: (from, to) => {
        scene.time.show(scene.timeAt(from.x), scene.timeAt(to.x));
        scene.changed();
      },
    });
    onKeys(this.canvas, {
      "+": zoom(2), "=": zoom(2), "-": zoom(0.5), 0: () => scene.reset(), Enter: () => this.zoomToChosen(),
      ArrowLeft: () => this.step(0, -1), ArrowRight: () => this.step(0, 1), ArrowUp: () => this.step(-1, 0), ArrowDown: () => this.step(1, 0),
    });
    scene.followWheel(this.canvas);
  }

  middle() {
    const { time } = this.scene;
    return this.chosen ? clamp((this.chosen.row.starts[this.chosen.index] + this.chosen.row.end(this.chosen.index)) / 2, time.from, time.to) : time.from;
  }

  zoomToChosen() {
    if (!this.chosen) return;
    const { row, index } = this.chosen;
    const margin = row.packed.lengthNS[index] / 2;
    this.scene.time.show(row.starts[index] - margin, row.end(index) + margin);
    this.scene.changed();
  }

  /** @param {import("./canvas.js").Point} at */
  spanAt({ x, y }) {
    const reach = 3;
    const row = this.rows.find((other) => y >= other.y && y < other.y + spanHeight);
    if (!row || x < gutter) return null;
    const index = row.nearest(this.scene.timeAt(x));
    return x > this.scene.xOf(row.starts[index]) - reach && x < this.scene.xOf(row.end(index)) + reach ? { row, index } : null;
  }

  /** Chooses a neighbouring span, brings it into view, and describes it. @param {number} down @param {number} right */
  step(down, right) {
    const { scene, chosen } = this;
    const row = this.rows[chosen ? clamp(this.rows.indexOf(chosen.row) + down, 0, this.rows.length - 1) : 0];
    if (!row) return;
    const index = chosen?.row === row ? clamp(chosen.index + right, 0, row.starts.length - 1) : row.nearest(this.middle());
    this.chosen = { row, index };
    if (row.end(index) < scene.time.from || row.starts[index] > scene.time.to) scene.time.centre(row.starts[index]);
    scene.changed();
    this.scroller.scrollTop = clamp(this.scroller.scrollTop, row.y + 2 * spanHeight - this.scroller.clientHeight, row.y - headingHeight);
    const box = this.canvas.getBoundingClientRect();
    showTip(box.left + Math.max(gutter, scene.xOf(row.starts[index])), box.top + row.y, row.describe(index));
  }

  /** Picks the tracks: the chosen rank's, and then the most telling ones in view, while there is room. */
  lay() {
    const [room, fewest] = [440, 2];
    const { scene } = this;
    const { ranks, tracks } = scene.timeline;
    const chosenRank = ranks[scene.chosenRow];
    const isInView = (/** @type {number} */ rank) => rank >= ranks[scene.rows.from] && rank <= ranks[scene.rows.to - 1];
    const candidates = tracks.filter(({ rank }) => isInView(rank)).sort((a, b) => Number(b.rank === chosenRank) - Number(a.rank === chosenRank));
    /** @type {SpanRow[][]} */
    const shown = [];
    let used = 0;
    for (const track of candidates) {
      const rows = this.rowsOf(track).filter((row) => row === this.chosen?.row || row.isWorthShowing());
      used += headingHeight + spanHeight * rows.length;
      if (used > room && shown.length >= fewest) break;
      shown.push(rows);
    }
    const before = this.rows;
    this.rows = shown.sort((a, b) => a[0].rank - b[0].rank).flat();
    this.height = 0;
    this.rows.forEach((row, i) => {
      const above = this.rows[i - 1];
      row.y = this.height + (above?.rank !== row.rank ? headingHeight : above.lane !== row.lane ? 3 : 0);
      this.height = row.y + spanHeight;
    });
    this.canvas.style.height = `${this.height + 2}px`;
    if (before[0] !== this.rows[0]) this.scroller.scrollTop = 0;
    if (this.chosen && !this.rows.includes(this.chosen.row)) this.chosen = null;

    const all = scene.rows.length;
    this.title.textContent = shown.length < all ? `In detail: ${formatCount(shown.length)} of the ${counted(all, "rank")} in view` : "In detail";
    const missing = isInView(chosenRank) && !tracks.some(({ rank }) => rank === chosenRank);
    this.remark.replaceChildren(missing ? note(`This file has no timeline of rank ${chosenRank}. \`report --ranks ${chosenRank} --format html\` has what was recorded of it.`) : "");
  }

  /** @param {import("./spans.js").PackedTrack} track */
  rowsOf({ rank, gaps, lanes }) {
    const rows = this.unpacked.get(rank) ?? lanes.flatMap((lane) => lane.rows.map((packed, depth) => new SpanRow(this.scene, rank, lane.title, depth, packed, lane.hasGaps ? gaps : [])));
    this.unpacked.set(rank, rows);
    return rows;
  }

  draw() {
    const { scene, chosen } = this;
    const pen = penFor(this.canvas, this.height + 2);
    /** @type {Set<string>} */
    const kinds = new Set();
    this.rows.forEach((row, i) => {
      const above = this.rows[i - 1];
      if (above?.rank !== row.rank) this.drawHeading(pen, row);
      pen.fillStyle = colour("muted");
      if (above?.rank !== row.rank || above.lane !== row.lane) pen.fillText(fitted(pen, row.lane, gutter - 16), 10, row.y + spanHeight / 2);
      pen.fillStyle = colour("shade");
      pen.fillRect(gutter, row.y, scene.width, spanHeight - 1);
      row.draw(pen, kinds);
    });
    if (chosen && chosen.row.end(chosen.index) >= scene.time.from && chosen.row.starts[chosen.index] <= scene.time.to) {
      const [left, right] = [chosen.row.starts[chosen.index], chosen.row.end(chosen.index)].map((ns) => clamp(scene.xOf(ns), gutter, gutter + scene.width));
      Object.assign(pen, { strokeStyle: colour("text"), lineWidth: 2 });
      pen.strokeRect(left, chosen.row.y, Math.max(1, right - left), spanHeight - 1);
    }
    this.legend.replaceChildren(...Object.keys(kindNames).filter((kind) => kinds.has(kind)).map((kind) => swatch(colour(kind), kindNames[kind])), kinds.has("gap") ? notRecordedSwatch() : "");
  }

  /** @param {CanvasRenderingContext2D} pen @param {SpanRow} row */
  drawHeading(pen, { rank, y }) {
    const isAtFault = this.scene.atFault.has(rank);
    pen.font = canvasFont(true);
    pen.fillStyle = colour(isAtFault ? "error" : "text");
    pen.fillText(`rank ${rank}${isAtFault ? " ◀" : ""}`, 2, y - 7);
    pen.font = canvasFont();
  }
}
