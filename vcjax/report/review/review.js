// The review of a detector on labelled photos: it draws its state, and says how each control changes that.
import { count, make, named } from "../static/dom.js";
import { Memory } from "../static/memory.js";
import { Filter } from "./filtering.js";
import { decimal, detailsOf, keyOf, KINDS, read } from "./records.js";
import { scene } from "./scene.js";
import { chips, plot, rates } from "./tally.js";
import { Viewer } from "./viewer.js";

const PAGE = 24;
const FILTERS = ["part", "kind", "hidden", "file", "order", "score"];
const CARD = [320, 240]; // About the room that a card's picture has, in pixels.

const widthIn = ([width, height], photo) => Math.min(width, (height * photo.size[0]) / photo.size[1]);

export default function start(root) {
  const all = (name) => [...root.querySelectorAll(`[data-name="${name}"]`)];
  const find = (name) => all(name)[0];
  const contents = read(root);
  const score = root.querySelector("[name=score]").defaultValue;
  const defaults = { part: "", kind: "", hidden: "", file: "", order: "errors", score, page: "0", photo: "", mark: "", zoom: "" };
  // The stage keeps its name when its labels are corrected, and the root's id does not.
  const stage = root.closest("[id^=stage-]").id.replace("stage-", "");
  const memory = new Memory(root, stage, defaults, render, { page: 0 });
  const viewer = new Viewer(find("viewer"), contents, (...change) => memory.set(...change));
  let filter, listed, page;

  function render(state, before) {
    const filtered = FILTERS.some((name) => state[name] !== before[name]);
    if (filtered) {
      filter = new Filter(state, contents.parts);
      const { photos, counts, curve } = filter.apply(contents.photos);
      listed = photos;
      for (const output of all("score")) output.value = `${decimal(filter.threshold)}${state.score === score ? ", the model's own" : ""}`;
      find("rates").replaceChildren(...rates(curve[filter.threshold]));
      find("counts").replaceChildren(...chips(counts));
      find("curve").replaceChildren(plot(curve, filter.threshold));
    }
    if (filtered || state.page !== before.page) showPage(Math.floor(Number(state.page)) || 0);
    viewer.show(contents.keyed.get(state.photo), { listed, filter, ...state });
  }

  function showPage(wanted) {
    const last = Math.max(Math.ceil(listed.length / PAGE) - 1, 0);
    page = Math.min(Math.max(wanted, 0), last);
    const shown = listed.slice(page * PAGE, (page + 1) * PAGE);
    find("cards").replaceChildren(...shown.map(card));
    const range = `${[1, shown.length].map((place) => (page * PAGE + place).toLocaleString("en")).join(" to ")} of ${count(listed.length, "photo")}`;
    for (const { children: [words, previous, next] } of all("pager")) {
      words.textContent = shown.length ? range : "No photo has such a mark.";
      [previous.ariaDisabled, next.ariaDisabled] = [page === 0, page === last];
      previous.hidden = next.hidden = last === 0;
    }
  }

  function card(photo) {
    const marks = photo.marks.filter(filter.shows);
    const counts = {};
    for (const { kind } of marks) counts[kind] = (counts[kind] ?? 0) + 1;
    const remark = make("span", { className: "soft" }, detailsOf(photo) ? "" : " (picture left out)");
    const caption = make("span", { className: "caption" }, make("span", { className: "name" }, named(photo.name), remark), ...chips(counts));
    const surest = marks.find((mark) => !mark.isLabel && KINDS[mark.kind].error);
    if (surest && filter.order === "surest") caption.append(make("span", { className: "soft" }, `score ${decimal(surest.score)}`));
    const picture = scene(photo, marks, { width: widthIn(CARD, photo), signs: true });
    return make("button", { className: "card", onclick: () => memory.set({ photo: photo.key }) }, picture, caption);
  }

  for (const link of root.querySelectorAll(".link")) {
    link.onclick = () => {
      memory.set({ ...defaults, ...link.dataset });
      find("reset").parentNode.scrollIntoView();
    };
  }
  for (const card of root.querySelectorAll(".featured .card")) {
    const photo = contents.photos[card.dataset.photo];
    const selected = photo.found[card.dataset.found];
    card.onclick = () => memory.set({ ...defaults, photo: photo.key, mark: keyOf(selected) });
    card.prepend(scene(photo, [selected], { width: widthIn([420, 315], photo), selected, signs: true }));
  }
  for (const button of all("pager").flatMap((pager) => [...pager.querySelectorAll("button")])) {
    button.onclick = () => {
      if (button.ariaDisabled === "true") return;
      memory.set({ page: page + Number(button.value) });
      if (!find("pager").contains(button)) find("pager").scrollIntoView();
    };
  }
  find("reset").onclick = () => memory.set(defaults);
  for (const term of root.querySelectorAll("[data-sign]")) term.prepend(`${KINDS[term.dataset.sign].sign} `);
  const lacking = contents.photos.filter((photo) => !document.getElementById(photo.id)).length;
  if (lacking) find("left-out").append(`There was no room for the pictures and masks of ${lacking.toLocaleString("en")} of the best photos; their boxes are here.`);
  memory.recall();
}
