// A section's state. It lives in the page's address, so Back, a reload and a copied link all find it again.
const MOST_WRITES_A_SECOND = 6; // Browsers ration changes to the history.
let recentWrites = 0;

export class Memory {
  /**
   * `defaults` names the fields, which are strings. `render` is given the state, and the one before it.
   * A control in `root` sets the field of its name, and those of `alongside`.
   */
  constructor(root, defaults, render, alongside = {}) {
    Object.assign(this, { root, defaults, render, state: {} });
    this.controls = [...root.querySelectorAll("[name]")].filter(({ name }) => name in defaults);
    for (const control of this.controls) {
      const step = control.matches("select");
      control[step ? "onchange" : "oninput"] = () => this.set({ ...alongside, [control.name]: control.value }, { step });
    }
    addEventListener("popstate", () => this.#recall());
    addEventListener("scrollend", () => history.replaceState({ scrollY }, ""));
  }

  /** The browser looked for its old place on the page before the section was drawn, so it is sent there again. */
  start() {
    this.#recall();
    if (history.state?.scrollY) scrollTo(0, history.state.scrollY);
  }

  #recall() {
    const saved = new URLSearchParams(location.hash.slice(1));
    const field = ([name, value]) => [name, saved.get(`${this.root.id}.${name}`) ?? value];
    this.#show(Object.fromEntries(Object.entries(this.defaults).map(field)));
  }

  /** Back undoes a `step`. Typing and sliding are not steps. */
  set(changes, { step = true } = {}) {
    const state = { ...this.state };
    for (const [name, value] of Object.entries(changes)) state[name] = `${value}`;
    clearTimeout(this.writing);
    if (step && this.writing) this.#write(this.state, "replaceState");
    this.writing = null;
    if (!this.#show(state)) return;
    if (step) this.#write(state, "pushState");
    else if (recentWrites < MOST_WRITES_A_SECOND) this.#write(state, "replaceState");
    else this.writing = setTimeout(() => this.#write(this.state, "replaceState"), 150);
  }

  #show(state) {
    for (const control of this.controls) {
      control.value = state[control.name];
      if (control.selectedIndex < 0) control.value = state[control.name] = this.defaults[control.name]; // An old link.
    }
    const before = this.state;
    if (Object.keys(state).every((name) => state[name] === before[name])) return false;
    this.state = state;
    this.render(state, before);
    return true;
  }

  #write(state, method) {
    const saved = new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
    for (const [name, value] of Object.entries(state)) {
      if (value === this.defaults[name]) saved.delete(`${this.root.id}.${name}`);
      else saved.set(`${this.root.id}.${name}`, value);
    }
    history[method]({ scrollY }, "", `${location.href.split("#")[0]}#${saved}`);
    recentWrites++;
    setTimeout(() => recentWrites--, 1000);
  }
}
