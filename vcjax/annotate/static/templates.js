// The choice of a template: a pose or look of the part, which may be "new", and whether it is mirrored.
import { $, element, enable, refill } from "./dom.js";
import { thumbnail } from "./photos.js";

export class Templates {
  look = { template: "new", mirrored: false };
  #known = [];

  constructor({ onChange, isLocked }) {
    Object.assign(this, { onChange, isLocked });
  }

  /** A draft's template may have been undone since, and is then a new one. */
  show(known, { template, mirrored }) {
    this.#known = known;
    this.look = this.#has(template) ? { template, mirrored } : { template: "new", mirrored: false };
    refill($("templates"), known.map((each) => this.#button(each)));
  }

  choose = (template) => {
    if (this.isLocked() || !(template === "new" || this.#has(template))) return;
    this.look = { template, mirrored: template !== "new" && this.look.mirrored };
    this.onChange();
    const chosen = $("templates").querySelector("[aria-pressed=true]");
    if (chosen) $("templates").scrollTop = chosen.offsetTop;
  };

  next = () => {
    const numbers = this.#known.map(({ number }) => number);
    this.choose(numbers[(numbers.indexOf(this.look.template) + 1) % numbers.length]);
  };

  mirror() {
    this.look = { ...this.look, mirrored: !this.look.mirrored };
    this.onChange();
  }

  get name() {
    const { template, mirrored } = this.look;
    return template === "new" ? "new template" : `template ${template}${mirrored ? ", mirrored" : ""}`;
  }

  render(enabled) {
    const { template, mirrored } = this.look;
    enable("new-template", enabled);
    enable("mirrored", enabled && template !== "new");
    $("new-template").ariaPressed = template === "new";
    $("mirrored").ariaPressed = mirrored;
    for (const button of $("templates").children) {
      button.ariaPressed = button.value === `${template}`;
      button.classList.toggle("turned", button.value === `${template}` && mirrored);
    }
  }

  #has = (template) => this.#known.some(({ number }) => number === template);

  /** Examples face the way that their template does, and the chosen one's turn with the Mirrored switch. */
  #button({ number, examples }) {
    const images = examples.map(({ key, mirrored, version }) =>
      thumbnail(`/photos/${key}/part?version=${version}`, { className: mirrored ? "example mirrored" : "example" }));
    const properties = { className: "template", value: number, ariaLabel: `Template ${number}` };
    return element("button", { ...properties, onclick: () => this.choose(number) }, element("kbd", {}, `${number}`), ...images);
  }
}
