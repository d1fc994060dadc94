// Drawing, moving and resizing boxes with the mouse.
import { boxElement, element, photoFrame } from "./photos.js";

// Each grip's place on its box, in percent, and the corners' coordinates that it drags.
const GRIPS = {
  nw: [0, 0, [0, 1]], n: [50, 0, [1]], ne: [100, 0, [2, 1]],
  w: [0, 50, [0]], move: [50, 50, [0, 1, 2, 3]], e: [100, 50, [2]],
  sw: [0, 100, [0, 3]], s: [50, 100, [3]], se: [100, 100, [2, 3]],
};
const SLIP = 5; // A box narrower than this on the screen is a click that slipped.

const ordered = ([x0, y0, x1, y1]) => [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];

export class Editor {
  boxes = [];
  dragging = false;
  #region = null;
  #frame = null;
  #style = { tag: "", answered: false };

  constructor(stage, canvas, { onChange, isLocked }) {
    Object.assign(this, { stage, canvas, onChange });
    stage.addEventListener("pointerdown", (event) => {
      if (event.button === 0 && this.#frame && !isLocked() && !event.target.closest("button")) this.#drag(event);
    });
  }

  /** Shows a question, or nothing. It resolves once the photo can be seen, and rejects if it cannot. */
  async show(question) {
    const frame = question && photoFrame(question, "large");
    this.#frame = null;
    try {
      await frame?.firstChild.decode();
    } finally {
      this.canvas.replaceChildren();
    }
    if (frame) this.canvas.append(frame);
    this.#frame = frame;
    this.#region = question?.region;
    this.boxes = question?.boxes ?? [];
  }

  draw(style = this.#style) {
    this.#style = style;
    const drawn = this.boxes.map((box, index) => {
      const made = boxElement(box, this.#region, style.answered || this.dragging);
      if (!this.dragging) made.append(element("span", { className: "tag" }, style.tag), ...this.#controls(index));
      return made;
    });
    this.#frame?.replaceChildren(this.#frame.firstChild, ...drawn);
  }

  #controls(index) {
    const handles = Object.entries(GRIPS).map(([grip, [left, top]]) => {
      const handle = element("span", { className: "handle" });
      Object.assign(handle.dataset, { grip, index });
      Object.assign(handle.style, { left: `${left}%`, top: `${top}%`, cursor: grip === "move" ? "" : `${grip}-resize` });
      return handle;
    });
    const onclick = () => {
      this.boxes = this.boxes.toSpliced(index, 1);
      this.onChange();
    };
    return [...handles, element("button", { className: "remove", ariaLabel: "Remove this box", onclick }, "×")];
  }

  /** Where the pointer is in the photo, kept within the region. */
  #point(event) {
    const { left, top, width, height } = this.#frame.getBoundingClientRect();
    const [x0, y0, x1, y1] = this.#region;
    const share = (value) => Math.min(Math.max(value, 0), 1);
    return [x0 + share((event.clientX - left) / width) * (x1 - x0), y0 + share((event.clientY - top) / height) * (y1 - y0)];
  }

  #drag(down) {
    const before = this.boxes;
    const start = this.#point(down);
    const { grip, index } = down.target.dataset;
    // A new box is one of no size, dragged by its corner. It replaces the others, unless Shift is held.
    const others = grip ? before.toSpliced(Number(index), 1) : down.shiftKey ? before : [];
    const original = grip ? before[index] : [...start, ...start];
    const dragged = GRIPS[grip ?? "se"][2];
    const slip = (SLIP * (this.#region[2] - this.#region[0])) / this.#frame.clientWidth;

    const finished = new AbortController();
    const listen = (type, listener) => this.stage.addEventListener(type, listener, { signal: finished.signal });
    this.stage.setPointerCapture(down.pointerId);
    this.dragging = true;
    listen("pointermove", (event) => {
      const point = this.#point(event);
      const box = ordered(original.map((value, i) => (dragged.includes(i) ? value + point[i % 2] - start[i % 2] : value)));
      this.boxes = Math.min(box[2] - box[0], box[3] - box[1]) < slip ? before : [...others, box];
      this.draw();
    });
    listen("lostpointercapture", () => {
      finished.abort();
      this.dragging = false;
      this.onChange();
    });
  }
}
