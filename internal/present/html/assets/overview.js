import { colour, inkOn } from "./colours.js";
import { el, keepDrawn, note, styled, swatch, thinBar, withTip } from "./dom.js";
import { formatNumber, formatShare, formatTime } from "./format.js";

/** @typedef {{text: string, full?: string, kind: string}} Name */
/** @typedef {{title: string, parts: Name[], bars: {rank: number | null, ns: number[]}[]}} Split */
/** @typedef {{title: string, section: string, entries: (Name & {ns: number, share: number})[]}} Ranking */
/** @typedef {Name & {ns: number, share: number, place: string}} TimePart */
/** @typedef {{parallel: number, load_balance: number, communication: number}} Efficiency */

/**
 * @param {HTMLElement} section
 * @param {{view: {parts: TimePart[], splits: Split[], rankings: Ranking[]}, efficiency: Efficiency | null, atFault: number[]}} data
 */
export function showOverview(section, { view, efficiency, atFault }) {
  const body = section.appendChild(el("div", { class: "overview" }));
  keepDrawn(body, () => body.replaceChildren(
    ...(view.parts.length > 0 ? [partBars(view.parts)] : []),
    ...view.splits.map((split) => splitBars(split, atFault)), ...view.rankings.map(rankingBars), ...(efficiency ? [efficiencyTiles(efficiency)] : []),
  ));
}

/** @param {Efficiency} efficiency */
function efficiencyTiles(efficiency) {
  const tile = (/** @type {number} */ share, /** @type {string} */ name, /** @type {string} */ meaning) =>
    withTip(el("div", { tabindex: 0 }, el("strong", {}, formatShare(share)), name), () => [name, meaning]);
  return el("div", { class: "tiles" },
    tile(efficiency.parallel, "parallel efficiency", "The share of all ranks' time that is work: the product of the other two."),
    tile(efficiency.load_balance, "load balance", "The mean rank's work over the busiest rank's."),
    tile(efficiency.communication, "communication efficiency", "The busiest rank's work over the time that the job takes."));
}

/** @param {TimePart[]} parts */
function partBars(parts) {
  const rows = parts.flatMap(({ text, kind, ns, share, place }) => [
    swatch(colour(kind), text), el("strong", { class: "amount" }, formatShare(share)),
    el("span", { class: "amount muted" }, formatTime(ns)), withTip(el("span", { class: "name" }, place), () => [place || text]),
  ]);
  return el("div", {}, el("h3", {}, "The mean rank's time, and the largest place of each part"), el("div", { class: "bars parts" }, ...rows));
}

/** @param {Split} split @param {number[]} atFault */
function splitBars(split, atFault) {
  const totals = split.bars.map((bar) => bar.ns.reduce((a, b) => a + b));
  const longest = Math.max(1, ...totals);
  const rows = split.bars.flatMap(({ rank, ns }, row) => {
    const label = rank === null ? "mean" : `rank ${rank}`;
    const describe = (/** @type {number} */ part) => `${split.parts[part].text}: ${formatTime(ns[part])}, ${formatShare(ns[part] / totals[row])}`;
    const used = [...ns.keys()].filter((part) => ns[part] > 0);
    const pieces = used.map((part) => {
      const background = colour(split.parts[part].kind);
      const text = ns[part] / longest > 0.08 && formatShare(ns[part] / totals[row]);
      return styled(el("span", {}, text), { width: `${(100 * ns[part]) / longest}%`, background, color: inkOn(background) });
    });
    const bar = el("div", { class: "bar", role: "img", "aria-label": used.map(describe).join("; "), tabindex: 0 }, ...pieces);
    return [rank === null ? el("span", {}, label) : rankLink(rank, label, atFault), withTip(bar, () => [label, ...used.map(describe)]), el("span", { class: "amount" }, formatTime(totals[row]))];
  });
  const parts = split.parts.filter((_, part) => split.bars.some((bar) => bar.ns[part] > 0));
  return el("div", {}, el("h3", {}, split.title), el("div", { class: "bars" }, ...rows),
    el("p", { class: "legend" }, ...parts.map((part) => swatch(colour(part.kind), part.text))));
}

/** @param {number} rank @param {string} text @param {number[]} atFault */
export function rankLink(rank, text, atFault) {
  const href = `#${document.getElementById("timeline") ? "timeline" : "ranks"}/${rank}`;
  return atFault.includes(rank) ? el("a", { href, class: "at-fault", title: "A finding names this rank" }, `${text} ◀`) : el("a", { href }, text);
}

/** @param {Ranking} ranking */
function rankingBars(ranking) {
  const rows = ranking.entries.flatMap((entry) => [
    withTip(el("span", { class: "name" }, entry.text), () => [entry.full || entry.text]), thinBar(entry.share, entry.kind),
    el("span", { class: "amount" }, formatTime(entry.ns)), el("span", { class: "amount muted" }, formatShare(entry.share)),
  ]);
  return el("div", {}, el("h3", {}, el("a", { href: `#${ranking.section}` }, ranking.title)), el("div", { class: "bars named" }, ...rows));
}

/**
 * @param {HTMLElement} section
 * @param {{caption: string, bars: {name: string, unit: string, value: number, peak: number, share: number}[]}} data
 */
export function showLight(section, { caption, bars }) {
  const rows = bars.map(({ name, unit, value, peak, share }) => [
    el("span", {}, name), thinBar(share), el("span", { class: "amount" }, formatShare(share)),
    el("span", { class: "muted" }, !unit.startsWith("Pct") && `${formatNumber(value)} of ${formatNumber(peak)} ${unit}`),
  ]);
  const half = Math.ceil(rows.length / 2);
  const halves = [rows.slice(0, half), rows.slice(half)].map((part) => el("div", { class: "bars" }, ...part.flat()));
  section.append(note(caption, "caption"), el("div", { class: "light" }, ...halves));
}
