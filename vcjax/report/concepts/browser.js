// The concept browser: it draws its state, and says how each control changes that.
import { named, percent } from "../static/dom.js";
import { Memory } from "../static/memory.js";
import { ap, concepts, parts } from "./atlas.js";
import { conceptCard, photoCard } from "./cards.js";
import { describe, title } from "./detail.js";
import { findConcepts, findPhotos } from "./finding.js";

// In a narrow window the panel covers the page, so it shows only while `open`.
const DEFAULTS = { tab: "cards", order: "objectness", part: "", search: "", file: "", lit: "", opacity: "0.5", concept: "", open: "" };

export default function start(root) {
  const find = (name) => root.querySelector(`[data-name="${name}"]`);
  const memory = new Memory(root, root.id, DEFAULTS, render);
  const select = (concept) => memory.set({ concept, open: "yes" });
  const cards = concepts.map((concept) => conceptCard(concept, select));
  let selected = null;

  function render(state, before) {
    const changed = (...names) => names.some((name) => state[name] !== before[name]);
    const tab = ["photos", "code"].includes(state.tab) ? state.tab : "cards";
    for (const button of root.querySelectorAll(".tabs button")) button.ariaPressed = button.value === tab;
    for (const element of root.querySelectorAll("[data-tabs]")) element.hidden = !element.dataset.tabs.includes(tab);
    root.style.setProperty("--c-opacity", state.opacity);
    find("opacity").hidden ||= Boolean(state.lit);

    const found = findConcepts(state);
    const previous = selected;
    selected = concepts.find(({ id }) => `${id}` === state.concept) ?? found.shown[0]?.[0] ?? selected ?? concepts[0];
    if (selected !== previous) showDetail(previous);
    find("detail").classList.toggle("open", Boolean(state.open));

    if (tab === "cards" && changed("tab", "order", "part", "search")) {
      find("cards").replaceChildren(...found.shown.map(remarked));
      find("count").replaceChildren(...found.words);
    } else if (tab === "photos" && (changed("tab", "file", "lit") || (state.lit && selected !== previous))) {
      const lit = state.lit ? selected : null;
      const { shown, words } = findPhotos(state, lit);
      find("photos").replaceChildren(...shown.map((photo) => photoCard(photo, lit, select)));
      find("count").replaceChildren(...words);
    }
  }

  function remarked([concept, part]) {
    const remark = parts.length ? [`AP ${ap(concept.precisions[part])} · `, named(parts[part])] : [`in ${percent(concept.photos)} of photos`];
    cards[concept.id].querySelector(".soft").replaceChildren(...remark);
    return cards[concept.id];
  }

  function showDetail(previous) {
    if (previous) cards[previous.id].ariaCurrent = null;
    cards[selected.id].ariaCurrent = "true";
    find("title").replaceChildren(...title(selected));
    find("about").replaceChildren(...describe(selected, select));
    find("detail").scrollTop = 0;
  }

  for (const button of root.querySelectorAll(".tabs button")) button.onclick = () => memory.set({ tab: button.value, open: "" });
  // A new list selects its first concept, so that the panel is never about one that is not in it.
  find("search").oninput = ({ target }) => memory.set({ search: target.value, concept: "" }, { step: false });
  if (parts.length) find("part").onchange = ({ target }) => memory.set({ part: target.value, order: "precision", concept: "" });
  find("light").onclick = () => {
    memory.set({ tab: "photos", lit: "yes", concept: selected.id, open: "" });
    root.scrollIntoView();
  };
  find("close").onclick = () => memory.set({ open: "" });
  root.addEventListener("keydown", (event) => event.key === "Escape" && memory.set({ open: "" }, { step: false }));
  find("cards").onkeydown = (event) => {
    const columns = getComputedStyle(find("cards")).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    const shown = [...find("cards").children];
    const next = shown[shown.indexOf(event.target) + step];
    if (!next || event.altKey || event.metaKey) return; // With those, an arrow is Back or Forward.
    event.preventDefault();
    next.focus();
    memory.set({ concept: next.value }, { step: false });
  };
  memory.recall();
}
