// The question page: it joins the parts, and says what each button does.
import { Answers } from "./answers.js";
import { connection, watch } from "./connection.js";
import { $ } from "./dom.js";
import { Gallery } from "./gallery.js";
import { listenToKeys } from "./keys.js";
import { isAnswered } from "./photos.js";
import { listenToPointers } from "./pointer.js";
import { Stage } from "./stage.js";
import { busyWith, isBusy, notify, warn } from "./status.js";

const stage = new Stage(() => gallery.mark({ part: stage.state.part, key: stage.question?.key }));
const gallery = new Gallery({ parts: stage.parts, onPick: pick, onError: warn });
const answers = new Answers(stage, gallery);
const { editor, templates } = stage;
const isLocked = () => isBusy() || editor.dragging || !stage.state;

function pick(about) {
  if (isLocked()) return;
  $("stage").focus({ preventScroll: true });
  scrollTo(0, 0); // In a narrow window the gallery is below the stage.
  notify("");
  busyWith(() => answers.pick(about));
}

function goOn() {
  notify("");
  return busyWith(() => stage.pose(stage.state.question));
}

const give = (verdict) => busyWith(() => answers.give(verdict));
const leaveAnswered = () => busyWith(() => answers.leave());

const ANSWERS = {
  accept: () => {
    if (editor.open) return editor.close();
    if (stage.isEdited) return give("marks");
    return isAnswered(stage.question) ? leaveAnswered() : give("accept");
  },
  absent: () => give("absent"),
  skip: () => (isAnswered(stage.question) ? leaveAnswered() : give("skip")),
  undo: () => busyWith(() => answers.undo()),
};
const EDITS = {
  reset: () => {
    if (!stage.isEdited || !editor.question) return goOn();
    stage.dropEdits();
    notify("Your edits were dropped. Ctrl-Z brings them back.");
  },
  add: () => {
    editor.add();
    $("stage").focus({ preventScroll: true });
  },
  delete: () => editor.remove(),
  cover: () => editor.change({ hidden: !editor.marks[editor.selected].hidden }),
  rename: () => {
    const part = stage.otherPart;
    stage.parts.follow(part);
    editor.change({ part });
  },
  "new-template": () => templates.choose("new"),
  mirrored: () => templates.mirror(),
  "zoom-in": () => editor.zoomBy(1.5),
  "zoom-out": () => editor.zoomBy(1 / 1.5),
  fit: () => editor.zoomBy(0),
};

for (const [id, action] of Object.entries({ ...ANSWERS, ...EDITS })) {
  $(id).addEventListener("click", (event) => {
    const echo = id in ANSWERS && event.detail > 1; // The second half of a double click may meet the next photo.
    if (!echo && !isLocked() && $(id).ariaDisabled !== "true") action();
  });
}
window.addEventListener("pagehide", () => stage.isEdited && stage.keep()); // Another tab may have cleared it.
listenToKeys(stage, isLocked);
listenToPointers($("stage"), editor, isBusy);

connection.addEventListener("restarted", async () => {
  while (isBusy() || editor.dragging) await new Promise((resolve) => setTimeout(resolve, 100));
  busyWith(() => answers.open());
});
notify("Loading…", "working");
await busyWith(() => answers.open());
let heard = stage.state?.guesses;
watch(stage.state?.run, async ({ guesses, learning }) => {
  $("learning").hidden = !learning;
  if (guesses === heard || isLocked()) return;
  heard = guesses;
  await answers.refresh().catch(warn);
});
