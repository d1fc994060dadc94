// The photo on the stage, and the marks that are being edited on it.
import { clipped, middle, moved, shortSide, stretched } from "./boxes.js";
import { picture } from "./connection.js";
import { $, element, enable } from "./dom.js";
import { boxMark, fitted, identity, iou, pointMark } from "./marks.js";
import { markElement, photoFrame } from "./photos.js";
import { Viewport } from "./viewport.js";

// Each grip's place on its box, in percent, and the coordinates that it drags.
export const GRIPS = {
  nw: [0, 0, [0, 1]], n: [50, 0, [1]], ne: [100, 0, [2, 1]],
  w: [0, 50, [0]], move: [50, 50], e: [100, 50, [2]],
  sw: [0, 100, [0, 3]], s: [50, 100, [3]], se: [100, 100, [2, 3]],
};
const NEW_SIDE = 96; // Of a box that a key adds, on the screen.
const REDRAWN = 0.3; // The IoU from which an outline takes the place of a guess.

export class Editor {
  question = null; // Set only while its photo can be seen.
  marks = [];
  selected = -1;
  dragging = false;
  guesses = new Set(); // The identities of the model's marks.
  placeholder = null; // The mark that `add` made, in whose place the next gesture draws.
  adding = false; // Whether the next gesture begins an outline, whatever lies under it.
  viewport = new Viewport($("stage"), () => this.#zoomed());
  #frame = null;
  #sharp = false;
  #earlier = []; // The marks before each edit.
  #style = { tag: "", ghosts: [] };

  constructor(parts, onChange) {
    Object.assign(this, { parts, onChange });
  }

  get open() {
    return this.marks.find((mark) => mark.open);
  }

  isGuess = (mark) => this.guesses.has(identity(mark));

  /** Shows a question, or nothing. It resolves once the photo can be seen, and rejects if it cannot. */
  async show(question, marks) {
    const keepView = Boolean(question) && question.key === this.question?.key;
    try {
      if (!keepView) await this.#load(question);
    } finally {
      if (this.#frame) this.question = question;
      Object.assign(this, { marks, adding: false });
      if (this.open) this.parts.follow(this.open.part);
      else if (!keepView && this.parts.current.shape === "point") this.parts.follow(this.parts.all[0].name);
      this.selected = this.#first();
      $("canvas").replaceChildren(this.#frame ?? "");
      this.viewport.show(this.#frame, question?.region, { keepView });
    }
  }

  async #load(question) {
    Object.assign(this, { question: null });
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

  #first = () => this.marks.findIndex((mark) => mark.part === this.parts.current.name);

  /** Makes an edit, which `revert` can take back. */
  set(marks, selected = this.selected) {
    if (marks !== this.marks) this.#earlier.push(this.marks);
    this.marks = marks;
    this.selected = marks[selected] ? selected : this.#first();
    this.onChange();
  }

  /** An edit whose last mark is new. After a point comes the next part that has none, so that each takes one click. */
  made(marks) {
    const isWanted = ({ name, shape }) => shape === "point" && !marks.some((mark) => mark.part === name);
    if (marks.at(-1).point) this.parts.follow(this.parts.after(isWanted) ?? marks.at(-1).part);
    this.adding = false;
    this.set(marks, marks.length - 1);
  }

  select(index) {
    this.parts.follow(this.marks[index].part);
    this.set(this.marks, index);
  }

  /** The person has chosen another part to draw. */
  turn() {
    this.close();
    this.adding = false;
    this.set(this.marks, -1);
  }

  /** Ends the open outline, which takes the place of the guesses that it redraws. A mere line is dropped. */
  close() {
    if (!this.open) return;
    const { open, ...outline } = this.open;
    const others = this.marks.filter((mark) => !mark.open);
    if (outline.polygons[0].length < 6 || shortSide(outline.box) < 1) return this.set(others, -1);
    const isRedrawn = (mark) => mark.part === outline.part && this.isGuess(mark) && iou(mark, outline) >= REDRAWN;
    this.made([...others.filter((mark) => !isRedrawn(mark)), outline]);
  }

  revert() {
    this.marks = this.#earlier.pop() ?? this.marks;
    if (this.open) this.parts.follow(this.open.part);
    this.set(this.marks);
  }

  /** Adds a box or a point in the middle of the view, or beside any that is there already. An outline is only begun. */
  add() {
    const { viewport: { center, scale }, parts: { current: { name, shape } }, question: { region } } = this;
    this.close();
    this.adding = shape === "mask";
    if (this.adding) return this.set(this.marks);
    const step = Math.max(NEW_SIDE / 2 / scale, 1);
    const half = shape === "box" ? step : 0;
    let box = [center[0] - half, center[1] - half, center[0] + half, center[1] + half];
    for (const other of this.marks) {
      if (`${other.box}` === `${box}`) box = moved(box, [step / 2, step / 2], region);
    }
    this.placeholder = shape === "box" ? boxMark(name, clipped(box, region)) : pointMark(name, middle(box));
    this.set([...this.marks, this.placeholder], this.marks.length);
  }

  remove(index = this.selected) {
    const rest = this.marks.toSpliced(index, 1);
    if (this.marks[index]) this.set(rest, rest.findLastIndex((mark) => mark.part === this.marks[index].part));
  }

  /** Changes some fields of the selected mark. */
  change(fields) {
    this.set(this.marks.with(this.selected, { ...this.marks[this.selected], ...fields }));
  }

  selectNext() {
    if (!this.marks.length || this.open) return;
    this.select((this.selected + 1) % this.marks.length);
    this.viewport.reveal(this.marks[this.selected].box);
  }

  /** Moves the selected mark, or its lower right corner, by pixels of the screen. With none it pans. */
  nudge(pixels, resize) {
    const [mark, { region }] = [this.marks[this.selected], this.question];
    if (!mark) return this.viewport.panBy(pixels.map((length) => -4 * length));
    const step = pixels.map((length) => length / this.viewport.scale);
    const box = resize && !mark.point ? stretched(mark.box, GRIPS.se[2], step, region) : moved(mark.box, step, region);
    const turnedOver = resize && (box[0] < mark.box[0] || box[1] < mark.box[1]);
    if (!mark.point && (turnedOver || shortSide(box) < 1)) return;
    this.change(fitted(mark, box));
    this.viewport.reveal(box);
  }

  /** Zooms on the selected mark, if there is one. */
  zoomBy(factor) {
    const mark = this.marks[this.selected];
    if (mark) this.viewport.center = middle(mark.box);
    this.viewport.zoomBy(factor);
  }

  /** `ghosts` are the marks of the answer that these would replace. */
  draw(style = this.#style) {
    this.#style = style;
    if (!this.question) return;
    const { region } = this.question;
    const drawn = this.marks.map((mark, index) => {
      const isSelected = index === this.selected && !this.dragging && !mark.open;
      const kind = `${this.isGuess(mark) ? "" : "answered"} ${isSelected ? "selected" : ""}`;
      const made = markElement(mark, region, kind, this.parts.colour(mark.part));
      const onTheRight = middle(mark.box)[0] > middle(region)[0];
      if (isSelected && !mark.point) made.append(this.#controls(index, onTheRight, style.tag || mark.part));
      else if (this.parts.all.length > 1 && !mark.open) made.append(element("bdi", { className: "tag name" }, mark.part));
      return made;
    });
    for (const old of [...this.#frame.children].slice(1)) old.remove();
    this.#frame.append(...style.ghosts.map((mark) => markElement(mark, region, "ghost")), ...drawn);
  }

  /** Only the selected mark has any, so that its neighbours' are never in the way. */
  #controls(index, onTheRight, name) {
    const handles = Object.keys(GRIPS).map((grip) => {
      const handle = element("span", { className: "handle" });
      Object.assign(handle.dataset, { grip, index });
      const [left, top] = GRIPS[grip];
      Object.assign(handle.style, { left: `${left}%`, top: `${top}%`, cursor: grip === "move" ? "" : `${grip}-resize` });
      return handle;
    });
    const remove = element("button", { className: "remove", tabIndex: -1, title: "Remove it (Delete)" }, "×");
    const tag = element("bdi", { className: "tag" }, name);
    const controls = element("div", { className: "controls" }, tag, remove, ...handles);
    controls.classList.toggle("on-the-right", onTheRight);
    return controls;
  }
}
