// One photo, enlarged, with the list of its marks and the reason for the selected one.
import { make, named } from "../static/dom.js";
import { reason } from "./reason.js";
import { detailsOf, keyOf, KINDS, rank } from "./records.js";
import { around, scene } from "./scene.js";
import { addTags, wordsOf } from "./tags.js";
import { chip } from "./tally.js";

export class Viewer {
  #shown = null;

  /** `change` sets fields of the review's state. */
  constructor(dialog, contents, change) {
    Object.assign(this, { dialog, contents, find: (name) => dialog.querySelector(`[data-name="${name}"]`) });
    const turn = (step) => {
      const { photo, listed } = this.#shown;
      const next = listed[listed.indexOf(photo) + step];
      if (next) change({ photo: next.key, mark: "", zoom: "" }, { step: false });
    };
    this.find("before").onclick = () => turn(-1);
    this.find("after").onclick = () => turn(1);
    this.find("zoom").onclick = () => change({ zoom: this.#shown.zoom ? "" : "yes" }, { step: false });
    this.find("close").onclick = () => dialog.close();
    dialog.onclose = () => !dialog.open && change({ photo: "", mark: "", zoom: "" });
    dialog.addEventListener("keydown", ({ key, target, altKey, metaKey }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step && !altKey && !metaKey && !target.matches("input")) turn(step);
    });
    for (const name of ["stage", "marks"]) {
      this.find(name).onclick = ({ target }) => {
        if (target.closest("[data-name=reason]")) return;
        const key = target.closest("[data-mark]")?.dataset.mark;
        const { selected, marks } = this.#shown;
        // A label that was found stands for the detection that it was compared with.
        const mark = marks.find((own) => keyOf(own) === key) ?? marks.find((own) => own.label && keyOf(own.label) === key);
        change(mark && mark !== selected ? { mark: keyOf(mark) } : { mark: "", zoom: "" }, { step: false });
      };
    }
    new ResizeObserver(() => dialog.open && this.#draw()).observe(this.find("stage"));
  }

  /** With no photo, it closes. */
  show(photo, { listed, filter, mark, zoom }) {
    if (!photo) return this.dialog.close();
    const marks = photo.marks.filter((own) => filter.shows(own)).sort((a, b) => rank(a) - rank(b));
    const selected = marks.find((own) => keyOf(own) === mark);
    const isOther = photo !== this.#shown?.photo || !this.dialog.open;
    const isNew = isOther || selected !== this.#shown.selected;
    this.#shown = { photo, listed, marks, selected, zoom: Boolean(zoom && selected) };
    const place = listed.indexOf(photo);
    this.find("title").replaceChildren(named(photo.name), make("span", { className: "soft" }, place < 0 ? "" : ` ${place + 1} of ${listed.length}`));
    this.find("before").ariaDisabled = place < 1;
    this.find("after").ariaDisabled = place === listed.length - 1;
    Object.assign(this.find("zoom"), { disabled: !selected, ariaPressed: this.#shown.zoom });
    this.find("hint").textContent = this.#hint(photo, marks, filter);
    const opened = this.#list(photo, marks, selected);
    this.dialog.style.setProperty("--aspect", photo.size[0] / photo.size[1]);
    if (!this.dialog.open) this.dialog.showModal();
    this.#draw();
    if (isOther) this.dialog.querySelector("aside").scrollTop = 0;
    // A reason opens under its row, and both come into view. Where they cannot, the row comes first.
    if (isNew) for (const element of opened.toReversed()) element.scrollIntoView({ block: "nearest" });
  }

  #hint(photo, marks, filter) {
    const hidden = photo.marks.filter(filter.stands).length - marks.length;
    const words = [
      marks.length ? "Choose a mark, or its row, to see why." : "Nothing is marked.",
      hidden ? `The filters hide ${hidden} more.` : "",
      detailsOf(photo) ? "" : "This photo's picture was left out, to keep the page small.",
    ];
    return words.join(" ");
  }

  /** Returns the selected mark's row and its reason. */
  #list(photo, marks, selected) {
    const focused = this.find("marks").contains(document.activeElement) && document.activeElement.dataset.mark;
    const rows = marks.map((mark, index) => {
      const words = make("span", {}, ...wordsOf(mark, this.contents.parts));
      const row = make("button", { ariaExpanded: mark === selected }, chip(mark.kind, `${index + 1}`), words, make("span", { className: "soft" }, KINDS[mark.kind].name));
      row.dataset.mark = keyOf(mark);
      return row;
    });
    this.find("marks").replaceChildren(...rows);
    if (focused) (rows.find((row) => row.dataset.mark === focused) ?? this.find("close")).focus({ preventScroll: true });
    if (!selected) return [];
    const [row, said] = [rows[marks.indexOf(selected)], make("div", {}, ...reason(photo, selected, this.contents))];
    said.dataset.name = "reason";
    row.after(said);
    return [row, said];
  }

  #draw() {
    const { photo, marks, selected, zoom } = this.#shown;
    const stage = this.find("stage");
    const width = Math.min(stage.clientWidth, (stage.clientHeight * photo.size[0]) / photo.size[1]);
    const view = zoom ? around(photo, selected) : [0, 0, ...photo.size];
    const nearest = selected?.isLabel && photo.found.find((mark) => mark.label === selected); // However weak.
    const drawn = nearest && !marks.includes(nearest) ? [...marks, nearest] : marks;
    const frame = make("div", { className: "frame", style: `width: ${width}px` }, scene(photo, drawn, { width, view, selected }));
    stage.replaceChildren(frame);
    const owners = new Set((selected ? [selected] : marks).map((mark) => mark.object));
    const objects = zoom ? [] : [...photo.objects.entries()].filter(([number]) => owners.has(number));
    addTags(frame, view, marks, { parts: this.contents.parts, labels: photo.labels, objects, selected });
  }
}
