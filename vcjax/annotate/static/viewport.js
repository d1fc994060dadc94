// Zooming and panning the photo on the stage. Points are [x, y] in pixels of the original photo.
import { clamp, middle } from "./boxes.js";

const MARGIN = 28; // Room beyond the photo's edge for a box's handles.
const MOST_ZOOM = 32;

export class Viewport {
  zoom = 1;
  scale = 1; // Pixels of the screen for one of the photo.
  center = [0, 0]; // The point in the middle of the stage.
  #frame = null;
  #region = null;

  constructor(stage, onChange) {
    Object.assign(this, { stage, onChange });
    new ResizeObserver(() => this.#place()).observe(stage);
  }

  show(frame, region, { keepView }) {
    this.#frame = frame;
    this.#region = region;
    if (!keepView) this.zoom = 1;
    this.#place();
  }

  pointAt({ clientX, clientY }) {
    const { left, top, right, bottom } = this.stage.getBoundingClientRect();
    const origin = middle([left, top, right, bottom]);
    return [clientX, clientY].map((value, axis) => this.center[axis] + (value - origin[axis]) / this.scale);
  }

  /** The point `fixed` stays where it is on the screen. */
  zoomBy(factor, fixed = this.center) {
    const before = this.zoom;
    this.zoom = clamp(before * factor, 1, MOST_ZOOM);
    this.center = fixed.map((value, axis) => value + ((this.center[axis] - value) * before) / this.zoom);
    this.#place();
  }

  /** Moves the photo by some pixels of the screen. */
  panBy(step) {
    this.center = this.center.map((value, axis) => value - step[axis] / this.scale);
    this.#place();
  }

  /** Pans just enough to show a box, or to fill the stage with it. */
  reveal(box) {
    this.center = this.#reach().map((reach, axis) => {
      const ends = [box[axis + 2] - reach, box[axis] + reach];
      return clamp(this.center[axis], Math.min(...ends), Math.max(...ends));
    });
    this.#place();
  }

  #room = () => [this.stage.clientWidth, this.stage.clientHeight].map((length) => Math.max(length - 2 * MARGIN, 1));
  #reach = () => this.#room().map((length) => length / 2 / this.scale);

  #place() {
    if (!this.#frame) return;
    const [x0, y0, x1, y1] = this.#region;
    const room = this.#room();
    this.scale = this.zoom * Math.min(room[0] / (x1 - x0), room[1] / (y1 - y0));
    this.center = this.#reach().map((reach, axis) => {
      const [low, high] = [this.#region[axis] + reach, this.#region[axis + 2] - reach];
      return low < high ? clamp(this.center[axis], low, high) : (low + high) / 2;
    });
    Object.assign(this.#frame.style, {
      left: `${this.stage.clientWidth / 2 + (x0 - this.center[0]) * this.scale}px`,
      top: `${this.stage.clientHeight / 2 + (y0 - this.center[1]) * this.scale}px`,
      width: `${(x1 - x0) * this.scale}px`,
    });
    this.onChange();
  }
}
