import { fitted } from "./canvas.js";
import { colour, inkOn, mixed } from "./colours.js";
import { firstWhere, formatBytes, formatCount, formatMoment, formatShare, formatTime } from "./format.js";
import { gutter } from "./scene.js";

/** @typedef {{gapNS: number[], lengthNS: number[], name: number[], bytes: number[], count: number[], idleNS: number[]}} PackedRow */
/** @typedef {{start_ns: number, end_ns: number}} Gap */
/** @typedef {{rank: number, gaps: Gap[], lanes: {title: string, hasGaps: boolean, rows: PackedRow[]}[]}} PackedTrack */

export const spanHeight = 17;

/** One row of a track: spans that follow each other. */
export class SpanRow {
  /** @param {import("./scene.js").Scene} scene @param {number} rank @param {string} lane @param {number} depth @param {PackedRow} packed @param {Gap[]} gaps */
  constructor(scene, rank, lane, depth, packed, gaps) {
    this.gaps = gaps;
    this.scene = scene;
    this.rank = rank;
    this.lane = lane;
    this.depth = depth;
    this.packed = packed;
    this.starts = new Float64Array(packed.gapNS.length);
    for (let i = 0; i < this.starts.length; i++) this.starts[i] = (i > 0 ? this.end(i - 1) : 0) + packed.gapNS[i];
    this.y = 0;
  }

  /** @param {number} i */
  end(i) {
    return this.starts[i] + this.packed.lengthNS[i];
  }

  /** @param {number} i */
  nameOf(i) {
    return this.scene.timeline.names[this.packed.name[i]];
  }

  /** @param {number} i */
  busyShare(i) {
    return this.packed.idleNS[i] > 0 ? 1 - this.packed.idleNS[i] / this.packed.lengthNS[i] : 1;
  }

  firstInView() {
    return firstWhere(this.starts.length, (i) => this.end(i) >= this.scene.time.from);
  }

  /** Deep levels of nesting take room only once the view is close enough to tell their spans apart. */
  isWorthShowing() {
    const { time } = this.scene;
    if (this.depth < 2) return true;
    for (let i = this.firstInView(); this.starts[i] <= time.to; i++) if (this.packed.lengthNS[i] > time.length / 200) return true;
    return false;
  }

  /** @param {number} ns */
  nearest(ns) {
    const after = Math.min(this.starts.length - 1, firstWhere(this.starts.length, (i) => this.end(i) >= ns));
    return after > 0 && ns - this.end(after - 1) < this.starts[after] - ns ? after - 1 : after;
  }

  /** @param {number} i */
  describe(i) {
    const { lengthNS, count, bytes } = this.packed;
    const { text, full } = this.nameOf(i);
    const extent = `${formatTime(lengthNS[i])} from ${formatMoment(this.starts[i], Math.max(1, lengthNS[i] / 100))}`;
    return [
      count[i] > 1 ? `${formatCount(count[i])} short spans, the longest ${text}` : text,
      extent + (count[i] > 1 ? `, ${formatShare(this.busyShare(i))} busy` : "") + (bytes[i] >= 0 ? `, ${formatBytes(bytes[i])}` : ""),
      `rank ${this.rank}, ${this.lane}`, full,
    ];
  }

  /**
   * Spans that are thinner than a pixel share it: it takes the colour of the longest, and is paler the less they fill it.
   * Drawn one by one, they would make a row of brief calls look busy throughout.
   * @param {CanvasRenderingContext2D} pen
   * @param {Set<string>} kinds is told what was drawn
   */
  draw(pen, kinds) {
    const { scene } = this;
    if (this.gaps.length > 0) this.drawGaps(pen, kinds);
    const right = gutter + scene.width;
    const pixel = { x: -1, filled: 0, longest: 0, kind: "" };
    const flush = () => {
      if (!pixel.kind) return;
      pen.globalAlpha = 0.25 + 0.75 * Math.min(1, pixel.filled);
      pen.fillStyle = colour(pixel.kind);
      pen.fillRect(pixel.x, this.y, 1, spanHeight - 1);
      pen.globalAlpha = 1;
    };
    for (let i = this.firstInView(); this.starts[i] <= scene.time.to; i++) {
      const left = Math.max(gutter, scene.xOf(this.starts[i]));
      const width = Math.min(right, scene.xOf(this.end(i))) - left;
      const { kind } = this.nameOf(i);
      kinds.add(kind);
      if (width >= 1) {
        this.drawSpan(pen, i, left, width);
        continue;
      }
      if (Math.floor(left) !== pixel.x) {
        flush();
        Object.assign(pixel, { x: Math.floor(left), filled: 0, longest: -1 });
      }
      pixel.filled += width * this.busyShare(i);
      if (width > pixel.longest) Object.assign(pixel, { longest: width, kind });
    }
    flush();
  }

  /** Hatches the times of which calls are missing. @param {CanvasRenderingContext2D} pen @param {Set<string>} kinds */
  drawGaps(pen, kinds) {
    const { scene } = this;
    const area = new Path2D();
    for (const gap of this.gaps.filter((one) => one.end_ns > scene.time.from && one.start_ns < scene.time.to)) {
      const left = Math.max(gutter, scene.xOf(gap.start_ns));
      area.rect(left, this.y, Math.min(gutter + scene.width, scene.xOf(gap.end_ns)) - left, spanHeight - 1);
      kinds.add("gap");
    }
    pen.save();
    pen.clip(area);
    pen.beginPath();
    for (let x = gutter; x < gutter + scene.width + spanHeight; x += 6) {
      pen.moveTo(x, this.y);
      pen.lineTo(x - spanHeight, this.y + spanHeight);
    }
    Object.assign(pen, { strokeStyle: colour("range"), lineWidth: 1 }).stroke();
    pen.restore();
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} i @param {number} left @param {number} width */
  drawSpan(pen, i, left, width) {
    const { text, kind } = this.nameOf(i);
    const count = this.packed.count[i];
    const fill = count > 1 ? mixed(colour("card"), colour(kind), 0.25 + 0.75 * this.busyShare(i)) : colour(kind);
    pen.fillStyle = fill;
    pen.fillRect(left, this.y, width > 4 ? width - 0.7 : width, spanHeight - 1);
    if (width < 34) return;
    pen.fillStyle = inkOn(fill);
    pen.fillText(fitted(pen, count > 1 ? `${formatCount(count)} spans` : text, width - 8), left + 4, this.y + spanHeight / 2);
  }
}
