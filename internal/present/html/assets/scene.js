import { Stretch } from "./canvas.js";
import { bytesOf, firstWhere } from "./format.js";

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
