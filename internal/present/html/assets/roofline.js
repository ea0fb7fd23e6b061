import { choice, el, keepDrawn, keyHelp, labelled, note, onKeys, svg, withTip } from "./dom.js";
import { clamp, formatNumber, formatTime, multiples } from "./format.js";

/** @typedef {{roof: string, name: string, value: number, unit: string, source: string, isBandwidth: boolean}} Roof */
/** @typedef {{name: string, totalNS: number | null, verdict: string, gflops: number, ai_hbm: number | null, ai_l2: number | null, ai_l1: number | null}} PlacedKernel */
/** @typedef {{from: number, to: number, at: (value: number) => number}} LogAxis from and to are powers of ten */

const memoryLevels = /** @type {const} */ ([
  { roof: "hbm", name: "HBM", key: "ai_hbm" }, { roof: "l2", name: "L2", key: "ai_l2" }, { roof: "l1", name: "vL1D", key: "ai_l1" },
]);

/** @param {number[]} values @param {number} start @param {number} end in pixels @returns {LogAxis} */
function logAxis(values, start, end) {
  const [from, to] = [Math.floor(Math.log10(Math.min(...values) / 1.3)), Math.ceil(Math.log10(Math.max(...values) * 1.3))];
  return { from, to, at: (value) => start + ((Math.log10(value) - from) / (to - from)) * (end - start) };
}

/** @param {LogAxis} x @param {LogAxis} y @param {string} level */
function rooflineGrid(x, y, level) {
  const [left, right, bottom, top] = [x.at(10 ** x.from), x.at(10 ** x.to), y.at(10 ** y.from), y.at(10 ** y.to)];
  const powers = (/** @type {LogAxis} */ axis) => multiples(axis.from, axis.to, Math.ceil((axis.to - axis.from) / 10)).map((power) => 10 ** power);
  return [
    ...powers(x).flatMap((value) => [
      svg("line", { class: "grid", x1: x.at(value), x2: x.at(value), y1: top, y2: bottom }),
      svg("text", { x: x.at(value), y: bottom + 16, "text-anchor": "middle" }, formatNumber(value))]),
    ...powers(y).flatMap((value) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y.at(value), y2: y.at(value) }),
      svg("text", { x: left - 6, y: y.at(value) + 4, "text-anchor": "end" }, formatNumber(value))]),
    svg("text", { x: (left + right) / 2, y: bottom + 34, "text-anchor": "middle" }, `flop for each byte of ${level}`),
    svg("text", { transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, "Gflop/s"),
  ];
}

/** @param {Roof[]} roofs @param {string} level the key of the memory whose roof applies @param {LogAxis} x @param {LogAxis} y */
function roofLines(roofs, level, x, y) {
  const peaks = roofs.filter((roof) => !roof.isBandwidth).sort((a, b) => b.value - a.value);
  const slopes = roofs.filter((roof) => roof.isBandwidth);
  const [highest, widest] = [peaks[0]?.value ?? 10 ** y.to, Math.max(0, ...slopes.map((roof) => roof.value))];
  const label = (/** @type {Roof} */ roof) => `${roof.name} ${formatNumber(roof.value)} ${roof.unit}`;
  /** @type {SVGElement[]} */
  const parts = slopes.flatMap((roof) => {
    const [from, to] = [Math.max(10 ** x.from, 10 ** y.from / roof.value), Math.min(10 ** x.to, highest / roof.value)];
    const [x1, y1, x2, y2] = [x.at(from), y.at(from * roof.value), x.at(to), y.at(to * roof.value)];
    const chosen = roof.roof === level ? "chosen" : "";
    return [
      svg("line", { class: `roof ${roof.source} ${chosen}`, x1, y1, x2, y2 }),
      svg("text", { class: chosen, transform: `translate(${x1} ${y1}) rotate(${(Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI})`, x: 16 + 130 * (slopes.indexOf(roof) % 2), y: -4 }, label(roof)),
    ];
  });
  const right = x.at(10 ** x.to);
  let labelY = -Infinity;
  for (const roof of peaks) {
    labelY = Math.max(labelY + 13, y.at(roof.value) - (labelY < 0 ? 13 : 0));
    const from = x.at(clamp(roof.value / widest, 10 ** x.from, 10 ** x.to));
    parts.push(
      svg("path", { class: `roof ${roof.source}`, d: `M${widest > 0 ? from : x.at(10 ** x.from)} ${y.at(roof.value)}H${right}L${right + 14} ${labelY}` }),
      svg("text", { x: right + 18, y: labelY + 4 }, label(roof)));
  }
  return parts;
}

/** @param {HTMLElement} section @param {{roofs: Roof[], kernels: PlacedKernel[], notes: string[]}} data */
export function showRoofline(section, { roofs, kernels, notes }) {
  const height = 440;
  const levels = memoryLevels.filter(({ key }) => kernels.length === 0 || kernels.some((kernel) => kernel[key]));
  const chart = svg("svg", { height, role: "group", "aria-label": "Roofline" });
  const draw = () => {
    const { key, name, roof } = levels[level.selectedIndex];
    const placed = kernels.filter((kernel) => kernel[key]);
    const peaks = roofs.filter((other) => !other.isBandwidth).map((other) => other.value);
    const ridges = roofs.filter((other) => other.isBandwidth).flatMap((other) => peaks.map((peak) => peak / other.value));
    const x = logAxis([0.2, 10, ...ridges, ...placed.map((kernel) => Number(kernel[key]))], 76, Math.max(260, chart.clientWidth - 200));
    const y = logAxis([...peaks, ...peaks.map((peak) => peak / 100), ...placed.map((kernel) => kernel.gflops), 100], height - 40, 16);
    const longest = Math.max(1, ...placed.map((kernel) => kernel.totalNS ?? 0));
    const dots = placed.map((kernel, i) => withTip(
      svg("circle", {
        class: "kernel", cx: x.at(Number(kernel[key])), cy: y.at(kernel.gflops), r: 3.5 + 6 * Math.sqrt((kernel.totalNS ?? 0) / longest),
        tabindex: i === 0 ? 0 : -1, role: "img", "aria-label": kernel.name,
      }),
      () => [kernel.name, `${formatNumber(kernel.gflops)} Gflop/s at ${formatNumber(Number(kernel[key]))} flop a byte of ${name}`,
        kernel.totalNS !== null && `${formatTime(kernel.totalNS)} in all`, kernel.verdict]));
    const step = (/** @type {number} */ by) => (/** @type {KeyboardEvent} */ event) => dots[dots.findIndex((dot) => dot === event.target) + by]?.focus();
    onKeys(chart, { ArrowRight: step(1), ArrowDown: step(1), ArrowLeft: step(-1), ArrowUp: step(-1) });
    chart.replaceChildren(...rooflineGrid(x, y, name), ...roofLines(roofs, roof, x, y), ...dots);
  };
  const level = choice(levels.map(({ name }) => name), draw);
  section.append(el("div", { class: "controls" }, labelled("Bytes of", level)), chart,
    keyHelp("A dot is a kernel, larger the more time it takes. Solid roofs were measured; dashed ones are theoretical. Arrows step through the kernels."),
    ...notes.map((text) => note(text)));
  keepDrawn(section, draw);
}
