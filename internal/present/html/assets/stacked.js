// Each rank's time as one stacked bar, with the ranks side by side.
//
// Where ranks outnumber the room, neighbours share a bar. A mean would hide one odd rank among thousands,
// so the bar shows the one that is furthest from the median rank.
import { canvasFont, penFor } from "./canvas.js";
import { colour } from "./colours.js";
import { el, hideTip, keepDrawn, onKeys, pointerLeft, showTip, swatch } from "./dom.js";
import { clamp, formatShare, formatTime, multiples, roundStep } from "./format.js";
import { showTable } from "./table.js";

/** @typedef {{text: string, kind: string, ns: number[]}} Layer */

const stackedBox = { left: 56, top: 16, bottom: 20, height: 220, narrowest: 3, widest: 64 };

/** How far each rank is from the median one, summed over the parts. @param {Layer[]} layers */
function oddness(layers) {
  const medians = layers.map(({ ns }) => Float64Array.from(ns).sort()[ns.length >> 1]);
  return layers[0].ns.map((_, row) => layers.reduce((sum, { ns }, i) => sum + Math.abs(ns[row] - medians[i]), 0));
}

/** Cuts the rows into at most `most` groups, and picks the one with the largest weight in each. @param {number[]} weights @param {number} most */
function oddestOfEach(weights, most) {
  const size = Math.ceil(weights.length / Math.max(1, most));
  return Array.from({ length: Math.ceil(weights.length / size) }, (_, group) => {
    const own = weights.slice(group * size, (group + 1) * size);
    return group * size + own.indexOf(Math.max(...own));
  });
}

/**
 * @param {HTMLElement} section
 * @param {{table: import("./table.js").Table, parts: Record<string, {text: string, kind: string}>}} data
 */
export function showStacked(section, { table, parts }) {
  const { left, top, bottom, height, narrowest, widest } = stackedBox;
  const ranks = /** @type {number[]} */ (table.columns[0].cells);
  const layers = table.columns.filter(({ title }) => Object.hasOwn(parts, title))
    .map(({ title, cells }) => ({ ...parts[title], ns: /** @type {number[]} */ (cells) }));
  const totals = ranks.map((_, row) => layers.reduce((sum, { ns }) => sum + ns[row], 0));
  const longest = totals.reduce((a, b) => Math.max(a, b), 1);
  const weights = oddness(layers);
  const atFault = new Set(table.atFault);
  const canvas = el("canvas", { class: "stacked", tabindex: 0, role: "application", "aria-label": "Each rank's time by part" });
  const legend = el("p", { class: "legend" });
  const yOf = (/** @type {number} */ ns) => height - bottom - (ns / longest) * (height - top - bottom);
  /** @type {number[]} */
  let shown = [];
  let barWidth = 0;
  let current = -1;

  const drawAxes = (/** @type {CanvasRenderingContext2D} */ pen) => {
    pen.textAlign = "right";
    for (const ns of multiples(0, longest, roundStep(longest / 4))) pen.fillText(formatTime(ns), left - 6, yOf(ns));
    pen.textAlign = "center";
    const isGrouped = shown.length < ranks.length;
    const rowWidth = barWidth / Math.ceil(ranks.length / shown.length);
    for (const row of multiples(0, ranks.length - 1, Math.max(1, roundStep(48 / rowWidth)))) {
      const x = left + (row + (isGrouped ? 0 : 0.5)) * rowWidth;
      if (x < canvas.clientWidth - 16) pen.fillText(row === 0 ? `rank ${ranks[row]}` : String(ranks[row]), x, height - bottom / 2);
    }
  };
  const draw = () => {
    const pen = penFor(canvas, height);
    const room = canvas.clientWidth - left;
    shown = oddestOfEach(weights, Math.floor(room / narrowest));
    barWidth = Math.min(widest, room / shown.length);
    drawAxes(pen);
    pen.font = canvasFont(true);
    const gap = barWidth >= 8 ? Math.ceil(barWidth / 10) : 0;
    for (const [bar, row] of shown.entries()) {
      const [from, to] = [bar, bar + 1].map((edge) => Math.round(left + edge * barWidth));
      let below = 0;
      for (const { kind, ns } of layers) {
        const [lower, upper] = [below, below + ns[row]].map((edge) => Math.round(yOf(edge)));
        pen.fillStyle = colour(kind);
        pen.fillRect(from, upper, to - from - gap, lower - upper);
        below += ns[row];
      }
      pen.fillStyle = colour("error");
      if (atFault.has(ranks[row])) pen.fillText("▼", (from + to - gap) / 2, top / 2);
    }
    legend.replaceChildren(...layers.map(({ kind, text }) => swatch(colour(kind), text)), el("span", {},
      shown.length < ranks.length && `Each bar is the rank furthest from the median, of ${Math.ceil(ranks.length / shown.length)} neighbours.`));
  };

  const describe = (/** @type {number} */ row) => [
    `Rank ${ranks[row]}: ${formatTime(totals[row])}`,
    ...layers.map(({ text, ns }) => ns[row] > 0 && `${text}: ${formatTime(ns[row])}, ${formatShare(ns[row] / totals[row])}`),
  ];
  const rowAt = (/** @type {MouseEvent} */ event) => shown[Math.floor((event.clientX - canvas.getBoundingClientRect().left - left) / barWidth)];
  const step = (/** @type {number} */ by) => {
    const box = canvas.getBoundingClientRect();
    current = clamp(current + by, 0, shown.length - 1);
    showTip(box.left + left + current * barWidth, box.bottom - bottom, describe(shown[current]));
  };
  section.append(canvas, legend);
  const turnTo = showTable(section, table);
  canvas.onpointermove = (event) => (rowAt(event) === undefined ? hideTip() : showTip(event.clientX, event.clientY, describe(rowAt(event))));
  canvas.onclick = (event) => turnTo(ranks[rowAt(event)]);
  canvas.onpointerleave = pointerLeft;
  canvas.onblur = hideTip;
  onKeys(canvas, { ArrowLeft: () => step(-1), ArrowRight: () => step(1), Enter: () => turnTo(ranks[shown[current]]) });
  keepDrawn(canvas, draw);
  return turnTo;
}
