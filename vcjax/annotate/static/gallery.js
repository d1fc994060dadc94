// The rest of the pool, with what is believed about each photo.
import { request } from "./connection.js";
import { $, element, refill } from "./dom.js";
import { draftsOf } from "./drafts.js";
import { markElement, photoFrame, thumbnail } from "./photos.js";

const PAGE = 36;

export class Gallery {
  #shown = PAGE;
  #requests = 0;
  #marks = {};

  constructor({ parts, onPick, onError }) {
    Object.assign(this, { parts, onPick, onError });
    $("find").oninput = () => this.load(PAGE);
    $("showing").onchange = () => this.load(PAGE);
    $("more").onclick = () => {
      if (document.activeElement === $("more")) $("gallery").lastChild.focus();
      this.load(this.#shown + PAGE);
    };
    $("to-gallery").onclick = () => $("pool").scrollIntoView();
  }

  async load(shown = this.#shown) {
    this.#shown = shown;
    const mine = ++this.#requests;
    const query = new URLSearchParams({ showing: $("showing").value, name: $("find").value.trim(), limit: shown });
    const reply = await request(`/api/gallery?${query}`).catch(this.onError);
    if (!reply || mine !== this.#requests) return;
    refill($("gallery"), reply.questions.map((about) => this.#card(about)));
    $("nothing").hidden = reply.total > 0;
    $("more").hidden = reply.questions.length === reply.total;
    this.mark();
  }

  /** Marks the photo that is on the stage, and those that have unsaved marks. */
  mark({ part, key } = this.#marks) {
    this.#marks = { part, key };
    const drafts = draftsOf(part);
    for (const card of $("gallery").children) {
      card.ariaPressed = card.dataset.key === key;
      card.lastChild.textContent = card.dataset.key in drafts ? "unsaved" : card.dataset.note;
    }
  }

  #card(about) {
    const frame = photoFrame(thumbnail(`/photos/${about.key}/small`), about.region);
    const kind = ({ part }) => (about.guessed.includes(part) ? "" : "answered");
    frame.append(...about.marks.map((mark) => markElement(mark, about.region, kind(mark), this.parts.colour(mark.part))));
    const properties = { className: "card", title: about.name, ariaLabel: about.name, onclick: () => this.onPick(about) };
    const card = element("button", properties, frame, element("span", { className: "tag" }));
    Object.assign(card.dataset, { key: about.key, note: ["absent", "skipped"].includes(about.answer) ? about.answer : "" });
    return card;
  }
}
