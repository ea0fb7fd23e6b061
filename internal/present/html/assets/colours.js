import { el, styled, swatch } from "./dom.js";
import { clamp } from "./format.js";

/** @typedef {number[]} RGB */

/** @type {Map<string, string>} */
const themeColours = new Map();

/** Returns one of the style sheet's colours, as #rrggbb. @param {string} name */
export function colour(name) {
  const key = `${document.documentElement.dataset.theme} ${name}`;
  const value = themeColours.get(key) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  themeColours.set(key, value);
  return value;
}

/** @param {string} hex @returns {RGB} */
function rgbOf(hex) {
  return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
}

/** @param {string} from @param {string} to @param {number} share */
export function mixed(from, to, share) {
  const [a, b] = [rgbOf(from), rgbOf(to)];
  return "#" + a.map((part, i) => Math.round(part + (b[i] - part) * share).toString(16).padStart(2, "0")).join("");
}

/** A ramp changes steadily in lightness, so it reads without hue. @param {string} ramp @param {number} share */
export function rampColour(ramp, share) {
  const stops = colour(ramp).split(/\s+/);
  const at = clamp(share, 0, 1) * (stops.length - 1);
  const below = Math.min(stops.length - 2, Math.floor(at));
  return mixed(stops[below], stops[below + 1], at - below);
}

/** @param {string} ramp @returns {RGB[]} for each percentage */
export function rampTable(ramp) {
  return Array.from({ length: 101 }, (_, percent) => rgbOf(rampColour(ramp, percent / 100)));
}

/** @param {string[]} stops @param {string} least @param {string} most */
export function rampLegend(stops, least, most) {
  return el("span", {}, least, styled(el("i", { class: "ramp" }), { background: `linear-gradient(to right, ${stops.join(", ")})` }), most);
}

export function notRecordedSwatch() {
  return swatch(`repeating-linear-gradient(135deg, ${colour("range")} 0 1px, transparent 1px 4px)`, "not recorded");
}

/** Black or white, whichever has more contrast by WCAG's formula. @param {string} background */
export function inkOn(background) {
  const [r, g, b] = rgbOf(background).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b > 0.18 ? "#000000" : "#ffffff";
}
