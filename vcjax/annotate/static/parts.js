// The parts that are asked about, and the one that is being drawn. One added here reaches the server with the next answer.
import { $, element, refill } from "./dom.js";
import { shapeOf } from "./marks.js";
import { notify } from "./status.js";

export class Parts {
  all = []; // Each { name, shape }.
  #chosen = "";

  constructor({ onChoose, isLocked }) {
    Object.assign(this, { onChoose, isLocked });
    $("add-part").onclick = () => this.#add();
    $("new-part").addEventListener("keydown", (event) => event.key === "Enter" && this.#add());
  }

  get current() {
    return this.all.find(({ name }) => name === this.#chosen) ?? this.all[0];
  }

  /** The server's parts, and those that only this page or its `marks` know so far. */
  show(known, marks) {
    const own = this.all[0]?.name === known[0].name ? this.all : [];
    const every = [...known, ...own, ...marks.map((mark) => ({ name: mark.part, shape: shapeOf(mark) }))];
    this.all = every.filter(({ name }, index) => every.findIndex((part) => part.name === name) === index);
  }

  /** Without telling anybody. */
  follow(name) {
    this.#chosen = name;
  }

  choose(name) {
    if (this.isLocked() || name === undefined) return;
    this.#chosen = name;
    this.onChoose();
  }

  /** The first part after the current one, going round, that passes a test. */
  after(test = () => true, step = 1) {
    const start = this.all.indexOf(this.current);
    return this.all.map((_, index) => this.all.at((start + step * (index + 1)) % this.all.length)).find(test)?.name;
  }

  /** With one part, a colour tells guesses from answers instead. */
  colour(name) {
    const index = this.all.findIndex((part) => part.name === name);
    return this.all.length > 1 ? `hsl(${(45 + 137.5 * index) % 360} 100% ${index % 2 ? 78 : 66}%)` : "";
  }

  render(marks) {
    const buttons = this.all.map(({ name }, index) => {
      const swatch = element("span", { className: "swatch" });
      swatch.style.background = this.colour(name);
      const count = element("span", { className: "note" }, `${marks.filter((mark) => mark.part === name).length}`);
      const properties = { className: "part", ariaPressed: name === this.current.name, onclick: () => this.choose(name) };
      return element("button", properties, swatch, element("bdi", {}, name), count, index < 9 ? element("kbd", {}, `${index + 1}`) : "");
    });
    refill($("parts"), buttons);
    $("parts").hidden = this.all.length < 2;
    const [list, chosen] = [$("parts"), buttons[this.all.indexOf(this.current)]];
    list.scrollLeft = chosen.offsetLeft - (list.clientWidth - chosen.offsetWidth) / 2;
  }

  #add() {
    const name = $("new-part").value.normalize("NFC").trim().replace(/\s+/g, " ");
    if (this.isLocked()) return;
    if (!name || name.includes(",") || /^(_*background_*|__ignore__)$/i.test(name)) {
      return notify("A part needs a name with no comma, other than “background”.", "warning");
    }
    if (!this.all.some((part) => part.name === name)) this.all = [...this.all, { name, shape: $("new-shape").value }];
    $("new-part").value = "";
    $("stage").focus({ preventScroll: true });
    scrollTo(0, 0);
    this.choose(name);
    notify("The part is added. It is saved with your next answer.");
  }
}
