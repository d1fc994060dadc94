// Sending answers, and catching up when the server knows of others.
import { request } from "./connection.js";
import { addToDraft, draftsOf, keepDraft } from "./drafts.js";
import { sameMarks } from "./marks.js";
import { isAnswered } from "./photos.js";
import { asDraft, same } from "./stage.js";
import { busyWith, isBusy, notify } from "./status.js";

const RESTORED = "Your unsaved marks are still here.";
const saySame = (a, b) => a.answer === b.answer && (!isAnswered(a) || same(asDraft(a), asDraft(b)));

export class Answers {
  #sent = new Map(); // What was drawn on each photo when it was answered, for Undo to bring back.

  constructor(stage, gallery) {
    Object.assign(this, { stage, gallery });
  }

  /** Hears the server's state, and shows its question, unless unsaved marks wait on some photo. */
  async open() {
    const { stage } = this;
    const before = stage.state?.part;
    await this.#hear(stage.question?.key);
    const { part, chosen } = stage.state;
    if (part === before && chosen && stage.isEdited) {
      await stage.pose(chosen, stage.draft);
      if (stage.isEdited) return notify(`Reconnected. ${RESTORED}`);
    }
    const key = Object.keys(draftsOf(part)).at(-1);
    if (key) await this.#hear(key);
    const waiting = key && stage.state.chosen;
    if (waiting && waiting.answer !== "skipped") await stage.pose(waiting);
    else await stage.pose(stage.state.question);
    notify(`${before ? "Reconnected. " : ""}${stage.isEdited ? RESTORED : ""}`.trim());
  }

  /** Shows a photo of the gallery, whose card may be behind the answers. */
  async pick(about) {
    const state = await request(`/api/state?key=${about.key}`).catch(() => null);
    if (state && state.revision !== this.stage.state.revision) this.gallery.load();
    if (state?.chosen) this.stage.state = state;
    await this.stage.pose(state?.chosen ?? about);
  }

  /** The guesses have changed. Those on the stage stay, as they may be about to be accepted, unless there are none. */
  async refresh() {
    const { stage } = this;
    const seen = stage.question;
    const isBare = () => seen && stage.question === seen && !seen.answer && !seen.marks.length && !stage.isEdited;
    this.gallery.load();
    const { chosen, revision } = isBare() ? await request(`/api/state?key=${seen.key}`) : {};
    if (!chosen?.marks.length || revision !== stage.state.revision || !isBare() || isBusy() || stage.editor.dragging) return;
    await busyWith(() => stage.pose(chosen));
  }

  async give(verdict) {
    const { stage } = this;
    const { state: { part, revision }, question: { key, marks: offered }, parts, draft, isEdited } = stage;
    notify("Saving…", "working");
    try {
      stage.state = await request("/api/answer", { part, parts: parts.all, revision, key, verdict, offered, ...draft });
    } catch (error) {
      if (error.status === 409) return this.#catchUp(verdict, error);
      return notify(error.lost ? "The server did not confirm that answer." : `Not saved. ${error.message}`, "warning");
    }
    this.#sent.set(key, isEdited ? draft : null);
    if (verdict !== "skip") keepDraft(part, key, null);
    await stage.pose(stage.state.question);
    this.gallery.load();
    notify(verdict === "skip" ? "Skipped." : "Saved.");
  }

  /** Leaves an answered photo as it is, unless the server has another answer by now. */
  async leave() {
    const { stage } = this;
    const seen = stage.question;
    await this.#hear(seen.key);
    const { chosen, question } = stage.state;
    if (chosen && !saySame(chosen, seen)) return this.#offer(chosen, asDraft(seen));
    await stage.pose(question);
    notify(`The answer about ${seen.name} stays.`);
  }

  /** Takes back the last answer, and offers its marks again. */
  async undo() {
    const { stage } = this;
    notify("Undoing…", "working");
    try {
      stage.state = await request("/api/undo", { part: stage.state.part, revision: stage.state.revision });
    } catch (error) {
      if (error.status !== 409) throw error;
      await this.open();
      return notify("Nothing was undone: the answers had changed in another tab or program.", "warning");
    }
    const { chosen, undone, question } = stage.state;
    const drawn = chosen && (this.#sent.get(chosen.key) ?? (undone.drawn ? asDraft(undone) : undefined));
    if (drawn) addToDraft(stage.state.part, chosen.key, drawn);
    await stage.pose(chosen ?? question);
    this.gallery.load();
    notify(`The last answer was undone.${stage.isEdited ? " Its marks are here, unsaved." : ""}`);
  }

  async #hear(key = "") {
    this.stage.state = await request(`/api/state?key=${key}`);
    this.gallery.load();
  }

  /** The server refused an answer, because this page had not heard of some other. */
  async #catchUp(verdict, refusal) {
    const { stage } = this;
    const { state: { part }, question: seen, draft, isEdited } = stage;
    await this.#hear(seen.key);
    const { chosen, question } = stage.state;
    if (stage.state.part !== part || !chosen) {
      await stage.pose(question);
      return notify(`${refusal.message}${isEdited ? " Your marks are kept until it is asked again." : ""}`, "warning");
    }
    if (saySame(chosen, seen)) {
      // The other answer was about another photo. It may have changed the guess, but what was seen is what counts.
      return this.give(verdict);
    }
    const mine = verdict === "absent" ? { ...draft, marks: [] } : draft;
    const isSaved = verdict === "skip" ? chosen.answer === "skipped" : isAnswered(chosen) && sameMarks(chosen.marks, mine.marks);
    if (!isSaved && verdict !== "skip") return this.#offer(chosen, mine);
    if (verdict !== "skip") keepDraft(part, seen.key, null);
    await stage.pose(question);
    notify(isSaved ? "That was already saved." : `The answer about ${seen.name} had changed elsewhere, so it was not skipped.`);
  }

  /** Shows both this page's answer and the server's, for the person to choose. */
  async #offer(theirs, mine) {
    const { stage } = this;
    const happened = { absent: "marked absent", skipped: "skipped", null: "undone" }[theirs.answer] ?? "answered";
    if (mine.marks.length) keepDraft(stage.state.part, theirs.key, mine);
    await stage.pose(theirs, mine.marks.length ? mine : null);
    const choice = mine.marks.length ? "Enter saves your marks instead; Esc drops them" : "A marks it absent even so; Esc goes on";
    notify(`Not saved yet: this photo was ${happened} elsewhere. ${choice}.`, "warning");
  }
}
