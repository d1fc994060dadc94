// What the page is doing, and what it has to say.
import { connection, inNotebook } from "./connection.js";
import { $ } from "./dom.js";

const SETTLE_MS = 300; // A key pressed sooner than this after the last was meant for the previous photo.

export const isBusy = () => document.body.ariaBusy === "true";
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : noun.endsWith("x") ? "es" : "s"}`;

/** `tone` may be "warning", or "working", which has a spinner. */
export function notify(message, tone = "") {
  Object.assign($("notice"), { textContent: message, className: tone });
}

/** Says whose marks a question shows, and whether to go on. */
export function tell(question, advice) {
  const { model, answers, labelled } = question?.source ?? {};
  const lessons = `${count(answers, "answer")}${labelled ? ` and ${count(labelled, "labelled photo")}` : ""}`;
  const guesser = model === "full" ? "The full model" : "The quick learner";
  const guessed = answers || labelled ? `${guesser} guessed these, from ${lessons}.` : "Guesses come after the first answer.";
  $("source").textContent = question?.guessed.length ? guessed : question && !question.answer ? "These are the data's labels." : "";
  $("advice").textContent = advice;
}

export const warn = (error) => notify(error.lost ? "" : error.message, "warning");

/** Runs a task, during which the page takes no input. */
export async function busyWith(task) {
  document.body.ariaBusy = "true";
  const settled = new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
  await task().catch(warn);
  await settled;
  document.body.ariaBusy = "false";
}

if (inNotebook) {
  $("lost").textContent =
    "The notebook's kernel is not answering. Let its running cell end or, if it has restarted, run this cell again.";
  $("finish").textContent = "run interview.save() in another cell";
}
connection.addEventListener("lost", () => ($("lost").hidden = false));
connection.addEventListener("refused", () => {
  $("lost").textContent = "vcjax ask has a new address. Open the one that it printed. Your answers and marks are kept.";
  $("lost").hidden = false;
});
connection.addEventListener("back", () => ($("lost").hidden = true));
