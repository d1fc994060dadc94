// The question page. The server holds all that matters; this holds only the answer being composed.
import { Editor } from "./editor.js";
import { boxElement, element, photoFrame } from "./photos.js";

const PAGE = 36; // Gallery photos fetched at a time.
const SETTLE_MS = 300; // A key pressed sooner than this after the last was meant for the previous photo.

const $ = (id) => document.getElementById(id);
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : noun.endsWith("x") ? "es" : "s"}`;
const isAnswered = (about) => Boolean(about?.answer) && about.answer !== "skipped";
const isBusy = () => document.body.ariaBusy === "true";

let state; // The server's, as last heard.
let question; // On the stage: the server's choice, or one picked from the gallery.
let draft; // { template, mirrored }, where the template may be "new".
let shown = PAGE;
let galleryRequests = 0;
const editor = new Editor($("stage"), $("canvas"), { onChange: render, isLocked: isBusy });

function notify(message, warning = false) {
  $("notice").textContent = message;
  $("notice").classList.toggle("warning", warning);
}

async function request(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("vcjax ask is not answering. All that was acknowledged is saved: start it again to go on.");
  });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}

/** Runs one task at a time, during which the page takes no input. */
async function exclusively(task) {
  if (isBusy() || editor.dragging) return;
  document.body.ariaBusy = "true";
  const settled = new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
  await task().catch((error) => notify(error.message, true));
  await settled;
  document.body.ariaBusy = "false";
}

/** Changes the answers. The server refuses if they have changed since this page heard of them. */
function change(path, body, describe) {
  return exclusively(async () => {
    try {
      const reply = await request(path, { ...body, part: state.part, revision: state.revision });
      notify(describe(reply));
      await adopt(reply);
    } catch (error) {
      if (error.status === 409) await adopt(await request("/api/state"));
      throw error;
    }
  });
}

function answer(verdict, details = {}) {
  const describe = ({ moved }) =>
    verdict === "skip" ? "Skipped." : `Saved. That changed ${count(moved, "prediction")}.`;
  return change("/api/answer", { key: question.key, verdict, ...details }, describe);
}

async function adopt(reply) {
  state = reply;
  renderGallery();
  await pose(state.question);
}

async function pose(next) {
  question = next;
  draft = { template: next?.template ?? "new", mirrored: next?.mirrored ?? false };
  try {
    await editor.show(next);
  } catch {
    editor.boxes = [];
    throw new Error(`${next.name} cannot be shown. Skip it, or reload the page.`);
  } finally {
    render();
  }
}

const isEdited = () =>
  editor.boxes !== question.boxes ||
  draft.template !== (question.template ?? "new") ||
  draft.mirrored !== question.mirrored;

function render() {
  const edited = question && isEdited();
  const picked = question && question.key !== state.question?.key;
  document.title = `${state.part} · vcjax ask`;
  $("part").textContent = state.part;
  $("tally").textContent = [count(state.answers, "answer"), `${count(state.drawn, "box")} drawn`, `pool of ${state.pool}`].join(" · ");
  $("name").textContent = question?.name ?? "";
  $("hint").textContent = question ? hint() : "";
  $("done").hidden = Boolean(question);
  $("accept-label").textContent = edited || !editor.boxes.length ? "Save" : "Accept";
  $("accept").disabled = !editor.boxes.length;
  $("reset").disabled = !edited && !picked;
  $("undo").disabled = !state.can_undo;
  for (const id of ["absent", "skip", "new-template"]) $(id).disabled = !question;
  $("mirrored").disabled = !question || draft.template === "new";
  $("mirrored").ariaPressed = draft.mirrored;
  $("new-template").ariaPressed = draft.template === "new";
  $("templates").replaceChildren(...state.templates.map(templateButton));
  for (const card of $("gallery").children) card.ariaPressed = card.dataset.key === question?.key;
  const name = draft.template === "new" ? "new template" : `template ${draft.template}`;
  editor.draw({ tag: draft.mirrored ? `${name}, mirrored` : name, answered: edited || isAnswered(question) });
}

function hint() {
  if (editor.boxes.length) return "Drag to redraw, Shift-drag to add a box, or pull a handle.";
  return `${state.templates.length && !isEdited() ? "None found. " : ""}Drag a box round each one.`;
}

function templateButton({ number, examples }) {
  const chosen = number === draft.template;
  const images = examples.map(({ key, mirrored, version }) => {
    // Examples face the way that their template does, and the chosen one's turn with the Mirrored switch.
    const className = mirrored !== (chosen && draft.mirrored) ? "example mirrored" : "example";
    return element("img", { className, alt: "", src: `/photos/${key}/part?version=${version}` });
  });
  const properties = { className: "template", ariaPressed: chosen, ariaLabel: `Template ${number}` };
  return element("button", { ...properties, onclick: () => choose(number) }, element("kbd", {}, `${number}`), ...images);
}

function choose(template) {
  if (isBusy() || !question || !(template === "new" || state.templates.some(({ number }) => number === template))) return;
  draft = { template, mirrored: template !== "new" && draft.mirrored };
  render();
  document.querySelector(".template[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
}

async function renderGallery() {
  const mine = ++galleryRequests;
  try {
    const { questions, total } = await request(`/api/gallery?showing=${$("showing").value}&limit=${shown}`);
    if (mine !== galleryRequests) return;
    $("gallery").replaceChildren(...questions.map(card));
    $("more").hidden = questions.length === total;
  } catch (error) {
    notify(error.message, true);
  }
}

function card(about) {
  const frame = photoFrame(about, "small");
  frame.append(...about.boxes.map((box) => boxElement(box, about.region, isAnswered(about))));
  const onclick = () => exclusively(() => pose(about));
  const ariaPressed = about.key === question?.key;
  const made = element("button", { className: "card", title: about.name, ariaPressed, onclick }, frame);
  made.dataset.key = about.key;
  if (["absent", "skipped"].includes(about.answer)) made.append(element("span", { className: "tag" }, about.answer));
  return made;
}

const ACTIONS = {
  accept: () => {
    if (isEdited()) answer("boxes", { boxes: editor.boxes, ...draft });
    else if (isAnswered(question)) exclusively(() => pose(state.question));
    else answer("accept");
  },
  absent: () => answer("absent"),
  skip: () => answer("skip"),
  undo: () => change("/api/undo", {}, () => "The last answer was undone."),
  reset: () => exclusively(() => pose(isEdited() ? question : state.question)),
  "new-template": () => choose("new"),
  mirrored: () => {
    draft.mirrored = !draft.mirrored;
    render();
  },
};
const KEYS = { enter: "accept", a: "absent", s: "skip", u: "undo", escape: "reset", n: "new-template", m: "mirrored" };

for (const [id, action] of Object.entries(ACTIONS)) {
  // The second half of a double click may arrive after the next photo has.
  $(id).addEventListener("click", (event) => event.detail < 2 && !isBusy() && action());
}
// After a click Enter should still mean "correct", so only the Tab key gives a button the focus.
document.addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey || (key === "enter" && event.target.closest("button"))) return;
  if (event.repeat || isBusy() || !state) return;
  const numbers = state.templates.map(({ number }) => number);
  if (key in KEYS) $(KEYS[key]).click();
  else if (key === "t") choose(numbers[(numbers.indexOf(draft.template) + 1) % numbers.length]);
  else if (/^[1-9]$/.test(key)) choose(Number(key));
  else return;
  event.preventDefault();
});
$("showing").addEventListener("change", () => {
  $("showing").blur();
  shown = PAGE;
  renderGallery();
});
$("more").addEventListener("click", () => {
  shown += PAGE;
  renderGallery();
});

document.body.ariaBusy = "false";
exclusively(async () => adopt(await request("/api/state")));
