// The question on the stage, and the answer that is being composed to it.
import { $, enable } from "./dom.js";
import { draftsOf, keepDraft } from "./drafts.js";
import { Editor } from "./editor.js";
import { identity, sameMarks, shapeOf } from "./marks.js";
import { Parts } from "./parts.js";
import { isAnswered } from "./photos.js";
import { count, isBusy, tell } from "./status.js";
import { Templates } from "./templates.js";

/** Whether two drafts say the same. */
export const same = (a, b) => sameMarks(a.marks, b.marks) && a.template === b.template && a.mirrored === b.mirrored;

/** A question's own marks and template, in the form of a draft. */
export const asDraft = (about) =>
  ({ marks: about?.marks ?? [], template: about?.template ?? "new", mirrored: about?.mirrored ?? false });

export class Stage {
  state = null; // The server's, as last heard.
  question = null; // The server's choice, or one picked from the gallery.
  parts = new Parts({ onChoose: () => this.editor.turn(), isLocked: () => isBusy() || !this.editor.question });
  editor = new Editor(this.parts, () => this.#edited());
  templates = new Templates({ onChange: () => this.#edited(), isLocked: () => isBusy() || !this.editor.question });
  #untouched = null;

  constructor(onRender) {
    this.onRender = onRender;
  }

  get draft() {
    return { marks: this.editor.marks, ...this.templates.look };
  }

  get hasTemplates() {
    return this.parts.all.length === 1 && this.parts.current.shape === "box";
  }

  /** The part that the selected mark would be given to next, if another has its shape. */
  get otherPart() {
    const mark = this.editor.marks[this.editor.selected];
    return mark && !mark.open && this.parts.after(({ name, shape }) => name !== mark.part && shape === shapeOf(mark));
  }

  get isEdited() {
    return Boolean(this.question) && !same(this.draft, this.#untouched);
  }

  /** Shows a question, with the `offered` draft, or else with any that was kept for it. */
  async pose(question, offered = draftsOf(this.state.part)[question?.key]) {
    this.question = question;
    this.templates.show(this.state.templates, asDraft(question));
    this.#untouched = { marks: asDraft(question).marks, ...this.templates.look };
    if (offered) this.templates.show(this.state.templates, offered);
    this.parts.show(this.state.parts, offered?.marks ?? []);
    let empty = question ? "" : "Every photo has been asked about.";
    await this.editor.show(question, (offered ?? this.#untouched).marks).catch((error) => {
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
    this.editor.set(this.#untouched.marks);
  }

  keep() {
    keepDraft(this.state.part, this.question.key, this.isEdited && this.editor.marks.length ? this.draft : null);
  }

  #edited() {
    this.keep();
    this.#render();
  }

  #render() {
    const { state, question, editor, parts, isEdited } = this;
    editor.guesses = new Set(asDraft(question).marks.filter(({ part }) => question.guessed.includes(part)).map(identity));
    const [seen, answered, chosen] = [Boolean(editor.question), isAnswered(question), editor.marks[editor.selected]];
    const [several, { name, shape }] = [parts.all.length > 1, parts.current];
    const drawn = count(state.drawn, parts.all.every((part) => part.shape === "box") ? "box" : "shape");
    document.title = `${state.part} · vcjax ask`;
    $("part").textContent = name;
    $("tally").textContent = `${count(state.answers, "answer")} · ${drawn} drawn · pool of ${state.pool}`;
    $("name").textContent = question?.name ?? "";
    tell(question, state.advice);
    for (const hint of $("hints").children) hint.id = seen && hint.dataset.hint === this.#hint() ? "hint" : "";
    const verb = editor.open ? "Close" : isEdited || !editor.marks.length ? "Save" : answered ? "Keep" : "Accept";
    $("accept-label").textContent = verb;
    $("absent-label").textContent = several ? "None here" : "Absent";
    $("add-label").textContent = `Add ${shape}`;
    enable("accept", seen && editor.marks.length);
    enable("skip", question);
    enable("reset", (seen && isEdited) || (question && question.key !== state.question?.key));
    enable("undo", state.can_undo);
    enable("delete", chosen);
    enable("cover", chosen?.point);
    enable("rename", this.otherPart);
    for (const id of ["absent", "add", "zoom-in"]) enable(id, seen);
    $("tools").hidden = !seen;
    $("cover").hidden = !parts.all.some((part) => part.shape === "point");
    $("cover").ariaPressed = Boolean(chosen?.hidden);
    $("rename").hidden = !several;
    $("looks").hidden = !this.hasTemplates;
    parts.render(editor.marks);
    this.templates.render(seen && this.hasTemplates);
    editor.draw({ tag: this.hasTemplates ? this.templates.name : "", ghosts: isEdited && answered ? question.marks : [] });
    this.onRender();
  }

  #hint() {
    const { editor, parts: { current: { shape } } } = this;
    if (editor.open || editor.adding) return "open";
    if (!editor.marks.length && (this.isEdited || this.question.answer === "absent")) return this.isEdited ? "emptied" : "absent";
    return shape !== "box" ? shape : editor.marks.length ? "boxes" : "none";
  }
}
