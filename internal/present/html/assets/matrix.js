import { onPointer, penFor, Stretch } from "./canvas.js";
import { colour, rampColour, rampLegend } from "./colours.js";
import { button, choice, el, hideTip, keepDrawn, keyHelp, labelled, note, onKeys, showTip } from "./dom.js";
import { clamp, counted, formatBytes, formatCount, multiples, roundStep } from "./format.js";
import { showTable } from "./table.js";

/** @typedef {{size: number, group: number, from: number[], to: number[], messages: number[], bytes: number[], complete: boolean}} Matrix */

const matrixMargin = 52;
const mostCells = 100;

/** Who sends to whom. Its stretches count groups of ranks, which as a rule are single ranks. */
class MatrixView {
  /** @param {Matrix} matrix */
  constructor(matrix) {
    this.matrix = matrix;
    this.senders = new Stretch(Math.ceil(matrix.size / matrix.group), 8, true);
    this.receivers = new Stretch(this.senders.whole, 8, true);
    this.canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": "Matrix of senders by receivers" });
    this.legend = el("p", { class: "legend" });
    this.remark = el("p", { class: "note" });
    this.measure = choice(["bytes", "messages"], () => this.draw());
    /** @type {Map<number, {bytes: number, messages: number}>} by row * cells + column */
    this.sums = new Map();
    this.cursor = { row: 0, column: 0 };
    this.listen();
  }

  /** How many groups a cell sums each way. */
  get stride() {
    return Math.ceil(this.senders.length / mostCells);
  }

  get cells() {
    return Math.ceil(this.senders.length / this.stride);
  }

  get cellSize() {
    return Math.min(64, (this.canvas.clientWidth - matrixMargin - 2) / this.cells);
  }

  listen() {
    const cellAt = (/** @type {number} */ pixel) => clamp(Math.floor((pixel - matrixMargin) / this.cellSize), 0, this.cells - 1);
    const move = (/** @type {number} */ down, /** @type {number} */ right) => () => {
      const { row, column } = (this.cursor = { row: clamp(this.cursor.row + down, 0, this.cells - 1), column: clamp(this.cursor.column + right, 0, this.cells - 1) });
      const box = this.canvas.getBoundingClientRect();
      this.draw(true);
      showTip(box.left + matrixMargin + (column + 0.5) * this.cellSize, box.top + matrixMargin + (row + 0.7) * this.cellSize, this.describe(row, column));
    };
    const zoom = (/** @type {number} */ factor) => () => this.zoom(this.cursor.row + 0.5, this.cursor.column + 0.5, factor, true);
    onPointer(this.canvas, {
      hover: ({ x, y }, event) => {
        const isInside = Math.min(x, y) >= matrixMargin && Math.max(x, y) < matrixMargin + this.cells * this.cellSize;
        if (isInside) showTip(event.clientX, event.clientY, this.describe(cellAt(y), cellAt(x)));
        else hideTip();
      },
      click: ({ x, y }) => this.zoom(cellAt(y) + 0.5, cellAt(x) + 0.5, 4),
      drag: (from, to) => {
        const [top, bottom, left, right] = [cellAt(from.y), cellAt(to.y) + 1, cellAt(from.x), cellAt(to.x) + 1];
        this.zoom((top + bottom) / 2, (left + right) / 2, this.cells / Math.max(bottom - top, right - left));
      },
    });
    onKeys(this.canvas, {
      ArrowLeft: move(0, -1), ArrowRight: move(0, 1), ArrowUp: move(-1, 0), ArrowDown: move(1, 0),
      Enter: zoom(4), "+": zoom(4), "=": zoom(4), "-": zoom(0.25), 0: () => this.reset(),
    });
  }

  /** @param {number} row @param {number} column @param {number} factor @param {boolean} [showsCursor] */
  zoom(row, column, factor, showsCursor = false) {
    const [sender, receiver] = [this.senders.from + row * this.stride, this.receivers.from + column * this.stride];
    this.senders.centre(sender, this.senders.length / factor);
    this.receivers.centre(receiver, this.senders.length);
    const cellOf = (/** @type {number} */ groups) => clamp(Math.floor(groups / this.stride), 0, this.cells - 1);
    this.cursor = { row: cellOf(sender - this.senders.from), column: cellOf(receiver - this.receivers.from) };
    hideTip();
    this.draw(showsCursor);
  }

  reset() {
    this.zoom(0, 0, 0.5 / this.senders.whole);
  }

  /** @param {Stretch} axis @param {number} cell */
  ranksAt(axis, cell) {
    const { group, size } = this.matrix;
    const first = (axis.from + cell * this.stride) * group;
    const last = Math.min(size, axis.to * group, first + this.stride * group) - 1;
    return first === last ? `rank ${first}` : `ranks ${first}-${last}`;
  }

  /** @param {number} row @param {number} column */
  describe(row, column) {
    const sum = this.sums.get(row * this.cells + column);
    return [`From ${this.ranksAt(this.senders, row)} to ${this.ranksAt(this.receivers, column)}`, sum ? `${formatBytes(sum.bytes)} in ${counted(sum.messages, "message")}` : "no messages"];
  }

  sumCells() {
    const { matrix, senders, receivers, stride, cells } = this;
    this.sums.clear();
    matrix.from.forEach((from, pair) => {
      const [down, right] = [from / matrix.group - senders.from, matrix.to[pair] / matrix.group - receivers.from];
      if (Math.min(down, right) < 0 || Math.max(down, right) >= senders.length) return;
      const key = Math.floor(down / stride) * cells + Math.floor(right / stride);
      const { bytes, messages } = this.sums.get(key) ?? { bytes: 0, messages: 0 };
      this.sums.set(key, { bytes: bytes + matrix.bytes[pair], messages: messages + matrix.messages[pair] });
    });
  }

  /** @param {boolean} [showsCursor] */
  draw(showsCursor = false) {
    const { cells, cellSize, stride } = this;
    const pen = penFor(this.canvas, matrixMargin + cells * cellSize + 2);
    const measure = this.measure.value === "bytes" ? "bytes" : "messages";
    const edge = (/** @type {number} */ cell) => matrixMargin + Math.round(cell * cellSize);
    const gap = cellSize >= 10 ? 1 : 0;
    this.sumCells();
    this.drawAxes(pen);
    const most = Math.max(0, ...[...this.sums.values()].map((sum) => sum[measure]));
    // The ramp starts above the background's colour, so that the least traffic differs from none.
    const shade = (/** @type {number} */ share) => rampColour("cool", 0.2 + 0.8 * share);
    for (let row = 0; row < cells; row++) {
      for (let column = 0; column < cells; column++) {
        const sum = this.sums.get(row * cells + column);
        pen.fillStyle = sum ? shade(sum[measure] / Math.max(1, most)) : colour("shade");
        pen.fillRect(edge(column), edge(row), edge(column + 1) - edge(column) - gap, edge(row + 1) - edge(row) - gap);
      }
    }
    Object.assign(pen, { strokeStyle: colour("communication"), lineWidth: 2 });
    if (showsCursor) pen.strokeRect(edge(this.cursor.column), edge(this.cursor.row), cellSize, cellSize);
    this.legend.replaceChildren(rampLegend([0, 0.25, 0.5, 0.75, 1].map(shade), "0", measure === "bytes" ? formatBytes(most) : counted(most, "message")));
    const ranksInCell = stride * this.matrix.group;
    this.remark.textContent = ranksInCell > 1 ? `Each cell sums ${formatCount(ranksInCell)} senders by ${formatCount(ranksInCell)} receivers.` : "";
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawAxes(pen) {
    const { cells, cellSize, stride } = this;
    const middle = matrixMargin + (cells * cellSize) / 2;
    for (const cell of multiples(0, cells - 1, Math.max(1, roundStep(36 / cellSize)))) {
      const at = matrixMargin + (cell + 0.5) * cellSize;
      pen.textAlign = "right";
      pen.fillText(String((this.senders.from + cell * stride) * this.matrix.group), matrixMargin - 5, at);
      pen.textAlign = "center";
      pen.fillText(String((this.receivers.from + cell * stride) * this.matrix.group), at, matrixMargin - 9);
    }
    pen.fillText("receiver", middle, matrixMargin - 28);
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText("sender", -middle, 7);
    pen.restore();
  }
}

/** @param {Matrix} matrix @returns {import("./table.js").Table} */
function pairTable(matrix) {
  const order = [...matrix.from.keys()].sort((a, b) => matrix.bytes[b] - matrix.bytes[a]);
  const column = (/** @type {string} */ title, /** @type {string} */ unit, /** @type {number[]} */ cells) => ({ title, unit, cells: order.map((pair) => cells[pair]) });
  return {
    caption: matrix.group > 1 ? `Each number stands for ${matrix.group} ranks, from that one on.` : "", notes: [], atFault: [],
    columns: [column("sender", "rank", matrix.from), column("receiver", "rank", matrix.to), column("messages", "count", matrix.messages), column("bytes", "bytes", matrix.bytes)],
  };
}

/** @param {HTMLElement} section @param {Matrix} matrix */
export function showMatrix(section, matrix) {
  const [view, pairs] = [new MatrixView(matrix), el("div")];
  const canZoom = view.senders.whole > view.senders.least;
  const picture = el("div", {},
    el("div", { class: "controls" }, labelled("Colour by", view.measure), canZoom && button("Show all", () => view.reset())),
    el("div", { class: "stage" }, view.canvas), view.legend, view.remark);
  section.append(el("div", { class: "side-by-side" }, picture, pairs),
    keyHelp("Messages outside collectives. Arrows move between cells." + (canZoom ? " Click, drag or [+] zooms in, [-] out, and [0] shows all." : "")),
    matrix.complete ? "" : note("Some messages are missing: they were dropped while recording, or belong to the smallest pairs."));
  showTable(pairs, pairTable(matrix));
  keepDrawn(section, () => view.draw());
}
