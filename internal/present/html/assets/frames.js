import { inkOn } from "./colours.js";
import { button, hideTip, note, onKeys, styled, withTip } from "./dom.js";

/**
 * @typedef {object} Graph
 * @property {number[]} parent
 * @property {number[][]} callees
 * @property {Float64Array} totals
 * @property {number} root the node that is zoomed in on
 * @property {number} wholeNS the time that fills the width
 * @property {(node: number) => string} name
 * @property {(node: number) => (string | false)[]} describe
 * @property {(node: number) => string} fill
 * @property {(node: number) => boolean} isDimmed
 * @property {(node: number) => void} zoomTo
 */

const frameHeight = 20;

/** Draws one flame graph. It is one stop for the Tab key, and arrows move within it. @param {HTMLElement} host @param {Graph} graph */
export function drawFrames(host, graph) {
  const { parent, callees, totals, root, wholeNS } = graph;
  const thinnestNS = (2 * wholeNS) / Math.max(1, host.clientWidth);
  const namedNS = 16 * thinnestNS;
  /** From left to right. @type {{node: number, element: HTMLElement}[][]} */
  const levels = [];
  const add = (/** @type {number} */ node, /** @type {number} */ depth, /** @type {number} */ leftNS, /** @type {number} */ ns) => {
    const background = graph.fill(node);
    const element = button(graph.name(node), () => graph.zoomTo(node), { tabindex: node === root ? 0 : -1, class: graph.isDimmed(node) ? "dimmed" : "" });
    styled(element, { top: `${depth * frameHeight}px`, left: `${(100 * leftNS) / wholeNS}%`, width: `${(100 * ns) / wholeNS}%`, background, color: inkOn(background) });
    if (ns < namedNS) element.style.color = "transparent";
    host.append(withTip(element, () => graph.describe(node)));
    (levels[depth] ??= []).push({ node, element });
  };
  // Towers of frames that are too thin for a name would take the most room, and say the least.
  const descend = (/** @type {number} */ node, /** @type {number} */ depth, /** @type {number} */ leftNS, thinLevels = 0) => {
    add(node, depth, leftNS, totals[node]);
    for (const callee of callees[node]) {
      const thin = totals[callee] < namedNS ? thinLevels + 1 : 0;
      if (totals[callee] >= thinnestNS && thin <= 2) descend(callee, depth + 1, leftNS, thin);
      leftNS += totals[callee];
    }
  };
  hideTip();
  if (totals[root] <= 0) return host.append(note("No samples here."));
  const callers = [];
  for (let node = root; node > 0; node = parent[node]) callers.unshift(parent[node]);
  callers.forEach((node, depth) => add(node, depth, 0, totals[root]));
  descend(root, callers.length, 0);
  host.style.height = `${levels.length * frameHeight}px`;

  const move = (/** @type {number} */ down, /** @type {number} */ right) => (/** @type {KeyboardEvent} */ event) => {
    const depth = levels.findIndex((level) => level.some(({ element }) => element === event.target));
    const index = levels[depth].findIndex(({ element }) => element === event.target);
    const from = levels[depth][index];
    const related = (levels[depth + down] ?? []).filter(({ node }) => (down > 0 ? parent[node] === from.node : node === parent[from.node]));
    const to = down === 0 ? levels[depth][index + right] : related.sort((a, b) => totals[b.node] - totals[a.node])[0];
    if (!to) return;
    [from.element.tabIndex, to.element.tabIndex] = [-1, 0];
    to.element.focus();
  };
  onKeys(host, { ArrowLeft: move(0, -1), ArrowRight: move(0, 1), ArrowUp: move(-1, 0), ArrowDown: move(1, 0), 0: () => graph.zoomTo(0) });
}
