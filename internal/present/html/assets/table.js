import { button, el, note, thinBar } from "./dom.js";
import { formatBytes, formatCount, formatNumber, formatShare, formatTime } from "./format.js";
import { rankLink } from "./overview.js";

/** A name that was shortened comes with its full form. @typedef {number | string | [string, string] | null} Cell */
/** @typedef {{title: string, unit: string, cells: Cell[]}} Column */
/** @typedef {{caption: string, columns: Column[], notes: string[], atFault: number[]}} Table */

const firstRows = 12;
const furtherRows = 200;

/** @param {string} unit */
function isName(unit) {
  return unit === "name" || unit === "symbol";
}

/** @param {Cell} cell @param {string} unit @param {number[]} atFault @returns {(Node | string)[]} */
function cellContent(cell, unit, atFault) {
  if (cell === null) return ["–"];
  if (typeof cell !== "number") return [isName(unit) ? nameCell(cell) : String(cell)];
  if (unit === "rank") return [rankLink(cell, String(cell), atFault)];
  if (unit === "share") return [formatShare(cell), thinBar(cell)];
  /** @type {Record<string, (x: number) => string>} */
  const formats = { time: formatTime, bytes: formatBytes, count: formatCount, number: formatNumber };
  return [formats[unit]?.(cell) ?? `${formatNumber(cell)} ${unit}`];
}

/** @param {string | [string, string]} cell */
function nameCell(cell) {
  const [short, full] = typeof cell === "string" ? [cell, cell] : cell;
  if (short === full && full.length < 32) return el("span", {}, full);
  const toggle = button(short, () => {
    const opens = toggle.getAttribute("aria-expanded") === "false";
    if (!opens && String(getSelection())) return; // the reader is copying the name
    toggle.setAttribute("aria-expanded", String(opens));
    toggle.textContent = opens ? full : short;
  }, { "aria-expanded": "false" });
  return toggle;
}

/** Sorts in place. What is unknown comes last either way. @param {number[]} rows @param {Cell[]} cells @param {number} direction */
function sortRows(rows, cells, direction) {
  const collator = new Intl.Collator("en", { numeric: true });
  rows.sort((i, j) => {
    const [a, b] = [cells[i], cells[j]];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return direction * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(String(a), String(b))) || i - j;
  });
}

/** @param {HTMLElement} section @param {Table} table */
export function showTable(section, { caption, columns, notes, atFault }) {
  const all = [...columns[0].cells.keys()];
  const isOfRanks = columns[0].unit === "rank";
  const searched = columns.filter((column, i) => i === 0 || isName(column.unit) || column.unit === "text");
  const [body, count] = [el("tbody"), el("span", { class: "caption", "aria-live": "polite" })];
  const filter = el("input", { type: "search", class: "last", placeholder: "Filter", "aria-label": "Filter" });
  let limit = all.length <= firstRows + 4 ? all.length : firstRows;
  let chosen = -1;
  if (isOfRanks && limit < all.length) {
    const isAtFault = new Set(/** @type {Cell[]} */ (atFault));
    all.sort((i, j) => Number(isAtFault.has(columns[0].cells[j])) - Number(isAtFault.has(columns[0].cells[i])));
  }

  const draw = () => {
    const wanted = filter.value.trim().toLowerCase();
    const rows = all.filter((row) => !wanted || searched.some(({ cells }) => String(cells[row] ?? "").toLowerCase().includes(wanted)));
    const shown = rows.slice(0, limit);
    if (chosen >= 0 && !shown.includes(chosen)) shown.unshift(chosen);
    body.replaceChildren(...shown.map((row) => el("tr", row === chosen ? { class: "chosen" } : {},
      ...columns.map(({ unit, cells }) => el("td", { class: unit }, ...cellContent(cells[row], unit, atFault))))));
    count.textContent = `${formatCount(shown.length)} of ${formatCount(rows.length)}${wanted ? " that match" : ""}`;
    more.hidden = rows.length <= limit;
    fewer.hidden = shown.length <= firstRows + 4;
  };
  const more = button("Show more", () => {
    limit += Math.max(furtherRows, limit);
    draw();
    if (more.hidden) fewer.focus({ preventScroll: true });
  });
  const fewer = button("Show fewer", () => {
    limit = firstRows;
    draw();
    more.focus();
  });
  const headings = columns.map(({ title, unit, cells }, index) => el("th", { class: unit, scope: "col" }, button(title, () => {
    const before = headings[index].getAttribute("aria-sort");
    const ascends = before ? before === "descending" : ["name", "symbol", "text", "rank"].includes(unit);
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[index].setAttribute("aria-sort", ascends ? "ascending" : "descending");
    sortRows(all, cells, ascends ? 1 : -1);
    chosen = -1;
    draw();
  })));
  filter.oninput = () => {
    chosen = -1;
    draw();
  };

  const isLong = all.length > limit;
  if (caption || isLong) section.append(el("div", { class: "controls" }, el("p", { class: "caption" }, caption), isLong && filter));
  section.append(el("div", { class: "scroller" }, el("table", {}, el("thead", {}, el("tr", {}, ...headings)), body)));
  if (isLong) section.append(el("div", { class: "controls paging" }, count, more, fewer));
  section.append(...notes.map((text) => note(text)));
  draw();
  return (/** @type {number} */ rank) => {
    chosen = isOfRanks ? columns[0].cells.indexOf(rank) : -1;
    filter.value = "";
    draw();
  };
}
