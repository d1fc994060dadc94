// The rest of the pool, with what is believed about each photo.
import { request } from "./connection.js";
import { $, element, refill } from "./dom.js";
import { draftsOf } from "./drafts.js";
import { boxElement, isAnswered, photoFrame, thumbnail } from "./photos.js";

const PAGE = 36;

export class Gallery {
  #shown = PAGE;
  #requests = 0;
  #marks = {};

  constructor({ onPick, onError }) {
    Object.assign(this, { onPick, onError });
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
    const reply = await request(`/api/gallery?showing=${$("showing").value}&limit=${shown}`).catch(this.onError);
    if (!reply || mine !== this.#requests) return;
    refill($("gallery"), reply.questions.map((about) => this.#card(about)));
    $("more").hidden = reply.questions.length === reply.total;
    this.mark();
  }

  /** Marks the photo that is on the stage, and those that have unsaved boxes. */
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
    frame.append(...about.boxes.map((box) => boxElement(box, about.region, isAnswered(about) ? "answered" : "")));
    const properties = { className: "card", title: about.name, ariaLabel: about.name, onclick: () => this.onPick(about) };
    const card = element("button", properties, frame, element("span", { className: "tag" }));
    Object.assign(card.dataset, { key: about.key, note: ["absent", "skipped"].includes(about.answer) ? about.answer : "" });
    return card;
  }
}
