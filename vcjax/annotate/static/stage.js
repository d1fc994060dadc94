// The question on the stage, and the answer that is being composed to it.
import { $, enable } from "./dom.js";
import { draftsOf, keepDraft } from "./drafts.js";
import { Editor } from "./editor.js";
import { isAnswered } from "./photos.js";
import { count, isBusy } from "./status.js";
import { Templates } from "./templates.js";

export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** A question's own boxes and template, in the form of a draft. */
export const asDraft = (about) =>
  ({ boxes: about?.boxes ?? [], template: about?.template ?? "new", mirrored: about?.mirrored ?? false });

export class Stage {
  state = null; // The server's, as last heard.
  question = null; // The server's choice, or one picked from the gallery.
  editor = new Editor(() => this.#edited());
  templates = new Templates({ onChange: () => this.#edited(), isLocked: () => isBusy() || !this.editor.question });
  #untouched = null;

  constructor(onRender) {
    this.onRender = onRender;
  }

  get draft() {
    return { boxes: this.editor.boxes, ...this.templates.look };
  }

  get isEdited() {
    return Boolean(this.question) && !same(this.draft, this.#untouched);
  }

  /** Shows a question, with the `offered` draft, or else with any that was kept for it. */
  async pose(question, offered = draftsOf(this.state.part)[question?.key]) {
    this.question = question;
    this.templates.show(this.state.templates, asDraft(question));
    this.#untouched = { boxes: asDraft(question).boxes, ...this.templates.look };
    if (offered) this.templates.show(this.state.templates, offered);
    let empty = question ? "" : "Every photo has been asked about.";
    await this.editor.show(question, (offered ?? this.#untouched).boxes).catch((error) => {
      empty = error.lost
        ? `${question.name} will show when vcjax ask is back.`
        : `${question.name} cannot be shown. If it was renamed or deleted, skip it, or put it back and reload. (${error.message})`;
    });
    Object.assign($("done"), { textContent: empty, hidden: !empty });
    if (offered && !this.isEdited && isAnswered(question)) keepDraft(this.state.part, question.key, null);
    this.#render();
  }

  dropEdits() {
    this.templates.show(this.state.templates, this.#untouched);
    this.editor.set(this.#untouched.boxes);
  }

  keep() {
    keepDraft(this.state.part, this.question.key, this.isEdited && this.editor.boxes.length ? this.draft : null);
  }

  #edited() {
    this.keep();
    this.#render();
  }

  #render() {
    const { state, question, editor, isEdited } = this;
    editor.guesses = isAnswered(question) ? [] : asDraft(question).boxes;
    const [seen, answered] = [Boolean(editor.question), isAnswered(question)];
    document.title = `${state.part} · vcjax ask`;
    $("part").textContent = state.part;
    $("tally").textContent = [count(state.answers, "answer"), `${count(state.drawn, "box")} drawn`, `pool of ${state.pool}`].join(" · ");
    $("name").textContent = question?.name ?? "";
    for (const hint of $("hints").children) hint.id = seen && hint.dataset.hint === this.#hint() ? "hint" : "";
    $("accept-label").textContent = isEdited || !editor.boxes.length ? "Save" : answered ? "Keep" : "Accept";
    enable("accept", seen && editor.boxes.length);
    enable("skip", question);
    enable("reset", (seen && isEdited) || (question && question.key !== state.question?.key));
    enable("undo", state.can_undo);
    for (const id of ["absent", "add", "zoom-in"]) enable(id, seen);
    $("tools").hidden = !seen;
    this.templates.render(seen);
    editor.draw({ tag: this.templates.name, own: isEdited || answered, ghosts: isEdited && answered ? question.boxes : [] });
    this.onRender();
  }

  #hint() {
    if (this.editor.boxes.length) return "boxes";
    return this.isEdited ? "emptied" : this.question.answer === "absent" ? "absent" : "none";
  }
}
