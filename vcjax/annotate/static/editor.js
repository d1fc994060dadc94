// The photo on the stage, and the boxes that are being edited on it.
import { clipped, middle, moved, shortSide, stretched } from "./boxes.js";
import { picture } from "./connection.js";
import { $, element, enable } from "./dom.js";
import { boxElement, photoFrame } from "./photos.js";
import { Viewport } from "./viewport.js";

// Each grip's place on its box, in percent, and the coordinates that it drags.
export const GRIPS = {
  nw: [0, 0, [0, 1]], n: [50, 0, [1]], ne: [100, 0, [2, 1]],
  w: [0, 50, [0]], move: [50, 50], e: [100, 50, [2]],
  sw: [0, 100, [0, 3]], s: [50, 100, [3]], se: [100, 100, [2, 3]],
};
const NEW_SIDE = 96; // Of a box that a key adds, on the screen.

export class Editor {
  question = null; // Set only while its photo can be seen.
  boxes = [];
  selected = 0;
  dragging = false;
  guesses = []; // Those of the boxes that are the model's.
  placeholder = null; // The box that `add` made, in whose place the next drag draws.
  viewport = new Viewport($("stage"), () => this.#zoomed());
  #frame = null;
  #sharp = false;
  #earlier = []; // The boxes before each edit.
  #style = { tag: "", own: false, ghosts: [] };

  constructor(onChange) {
    this.onChange = onChange;
  }

  /** Shows a question, or nothing. It resolves once the photo can be seen, and rejects if it cannot. */
  async show(question, boxes) {
    const keepView = Boolean(question) && question.key === this.question?.key;
    try {
      if (!keepView) await this.#load(question);
    } finally {
      if (this.#frame) this.question = question;
      this.boxes = boxes;
      this.selected = Math.max(Math.min(this.selected, boxes.length - 1), 0);
      $("canvas").replaceChildren(this.#frame ?? "");
      this.viewport.show(this.#frame, question?.region, { keepView });
    }
  }

  async #load(question) {
    Object.assign(this, { question: null, selected: 0 });
    this.#frame = null;
    this.#sharp = false;
    this.#earlier = [];
    if (!question) return;
    const image = element("img", { alt: question.name, src: await picture(`/photos/${question.key}/large`) });
    await image.decode();
    this.#frame = photoFrame(image, question.region);
  }

  /** Zooming in is worth the wait for all of a large photo's pixels. */
  #zoomed() {
    if (!this.question) return;
    $("fit").textContent = `${this.viewport.zoom.toFixed(1)}×`;
    for (const id of ["zoom-out", "fit"]) enable(id, this.viewport.zoom > 1);
    const [image, { key, region }] = [this.#frame.firstChild, this.question];
    if (this.#sharp || this.viewport.zoom === 1 || image.naturalWidth > region[2] - region[0] - 1) return;
    this.#sharp = true;
    picture(`/photos/${key}/full`).then((address) => (image.src = address), () => (this.#sharp = false));
  }

  /** Makes an edit, which `revert` can take back. */
  set(boxes, selected = this.selected) {
    if (boxes !== this.boxes) this.#earlier.push(this.boxes);
    this.boxes = boxes;
    this.selected = Math.max(Math.min(selected, boxes.length - 1), 0);
    this.onChange();
  }

  revert() {
    this.boxes = this.#earlier.pop() ?? this.boxes;
    this.set(this.boxes);
  }

  /** Adds a box in the middle of the view, or beside any that is there already. */
  add() {
    const { center, scale } = this.viewport;
    const half = Math.max(NEW_SIDE / 2 / scale, 1);
    let box = [center[0] - half, center[1] - half, center[0] + half, center[1] + half];
    for (const other of this.boxes) {
      if (`${other}` === `${box}`) box = moved(box, [half / 2, half / 2], this.question.region);
    }
    this.placeholder = clipped(box, this.question.region);
    this.set([...this.boxes, this.placeholder], this.boxes.length);
  }

  remove(index = this.selected) {
    if (this.boxes.length) this.set(this.boxes.toSpliced(index, 1));
  }

  selectNext() {
    if (!this.boxes.length) return;
    this.set(this.boxes, (this.selected + 1) % this.boxes.length);
    this.viewport.reveal(this.boxes[this.selected]);
  }

  /** Moves the selected box, or its lower right corner, by pixels of the screen. With no box it pans. */
  nudge(pixels, resize) {
    const [before, { region }] = [this.boxes[this.selected], this.question];
    if (!before) return this.viewport.panBy(pixels.map((length) => -4 * length));
    const step = pixels.map((length) => length / this.viewport.scale);
    const box = resize ? stretched(before, GRIPS.se[2], step, region) : moved(before, step, region);
    const turnedOver = resize && (box[0] < before[0] || box[1] < before[1]);
    if (turnedOver || shortSide(box) < 1) return;
    this.set(this.boxes.with(this.selected, box));
    this.viewport.reveal(box);
  }

  /** Zooms on the selected box, if there is one. */
  zoomBy(factor) {
    const box = this.boxes[this.selected];
    if (box) this.viewport.center = middle(box);
    this.viewport.zoomBy(factor);
  }

  /** `own` boxes are the person's, not the model's. `ghosts` are those of the answer that they would replace. */
  draw(style = this.#style) {
    this.#style = style;
    if (!this.question) return;
    const { region } = this.question;
    const outline = (box, kind) => boxElement(clipped(box, region), region, kind);
    const drawn = this.boxes.map((box, index) => {
      const made = outline(box, style.own || this.dragging ? "answered" : "");
      if (!this.dragging && index === this.selected) made.append(this.#controls(index, middle(box)[0] > middle(region)[0]));
      return made;
    });
    for (const old of [...this.#frame.children].slice(1)) old.remove();
    this.#frame.append(...style.ghosts.map((box) => outline(box, "ghost")), ...drawn);
  }

  /** Only the selected box has any, so that its neighbours' are never in the way. */
  #controls(index, onTheRight) {
    const handles = Object.keys(GRIPS).map((grip) => {
      const handle = element("span", { className: "handle" });
      Object.assign(handle.dataset, { grip, index });
      const [left, top] = GRIPS[grip];
      Object.assign(handle.style, { left: `${left}%`, top: `${top}%`, cursor: grip === "move" ? "" : `${grip}-resize` });
      return handle;
    });
    const remove = element("button", { className: "remove", tabIndex: -1, title: "Remove this box (Delete)" }, "×");
    const tag = element("span", { className: "tag" }, this.#style.tag);
    const controls = element("div", { className: "controls" }, tag, remove, ...handles);
    controls.classList.toggle("on-the-right", onTheRight);
    return controls;
  }
}
