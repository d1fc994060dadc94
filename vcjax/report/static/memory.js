// A section's state. It lives in the page's address, so Back, a reload and a copied link all find it again.
const MOST_WRITES_A_SECOND = 6; // Browsers ration changes to the history.
let recentWrites = 0;

const panels = () => [...document.querySelectorAll("aside")];
const place = () => ({ scrollY, panels: panels().map((panel) => panel.scrollTop) });

export class Memory {
  /**
   * `prefix` sets the section's fields apart in the address. `defaults` names them, and they are strings.
   * `render` is given the state, and the one before it. A control in `root` sets the field of its name, and those of `alongside`.
   */
  constructor(root, prefix, defaults, render, alongside = {}) {
    Object.assign(this, { prefix, defaults, render, state: {} });
    this.controls = [...root.querySelectorAll("[name]")].filter(({ name }) => name in defaults);
    for (const control of this.controls) {
      const step = control.matches("select");
      control[step ? "onchange" : "oninput"] = () => this.set({ ...alongside, [control.name]: control.value }, { step });
    }
    addEventListener("popstate", () => this.recall());
    addEventListener("scrollend", () => history.replaceState(place(), ""));
  }

  /** Draws what the address says. The browser looked for its old place before that was drawn, so it is sent there again. */
  recall() {
    const [saved, left] = [new URLSearchParams(location.hash.slice(1)), history.state];
    const field = ([name, value]) => [name, saved.get(`${this.prefix}.${name}`) ?? value];
    if (!this.#show(Object.fromEntries(Object.entries(this.defaults).map(field))) || !left) return;
    scrollTo(0, left.scrollY);
    panels().forEach((panel, index) => (panel.scrollTop = left.panels?.[index]));
  }

  /** Back undoes a `step`. Typing and sliding are not steps. */
  set(changes, { step = true } = {}) {
    const state = { ...this.state };
    for (const [name, value] of Object.entries(changes)) state[name] = `${value}`;
    if (!this.#differs(state)) return;
    clearTimeout(this.writing);
    // The history comes first: once a shorter page is drawn, the place to go back to is gone.
    if (step) {
      this.#write(this.state, "replaceState");
      this.#write(state, "pushState");
    } else if (recentWrites < MOST_WRITES_A_SECOND) this.#write(state, "replaceState");
    else this.writing = setTimeout(() => this.#write(this.state, "replaceState"), 150);
    this.#show(state);
  }

  #differs = (state) => Object.keys(state).some((name) => state[name] !== this.state[name]);

  #show(state) {
    // An address may be old or mistyped. A value that its control cannot hold gives way to the default.
    for (const control of this.controls) {
      control.value = state[control.name];
      if (control.value !== state[control.name]) control.value = state[control.name] = this.defaults[control.name];
    }
    if (!this.#differs(state)) return false;
    const before = this.state;
    this.state = state;
    this.render(state, before);
    return true;
  }

  #write(state, method) {
    const saved = new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
    for (const [name, value] of Object.entries(state)) {
      if (value === this.defaults[name]) saved.delete(`${this.prefix}.${name}`);
      else saved.set(`${this.prefix}.${name}`, value);
    }
    history[method](place(), "", `${location.href.split("#")[0]}#${saved}`);
    recentWrites++;
    setTimeout(() => recentWrites--, 1000);
  }
}
