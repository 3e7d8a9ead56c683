import { ask, byId, reporting, typedIn } from "./common.js";
import { participant } from "./participant.js";

const REMEMBERED = 50; // captions that can be gone back to
const box = byId("caption");
const saved = []; // what this page has stored, the newest last
let shown = null;
let busy = false;

function show(view) {
  shown = view;
  byId("view").src = view.image;
  byId("task").textContent = view.task ? `The task was: ${view.task}` : "";
  byId("back").disabled = !saved.length;
  box.value = view.caption ?? "";
  box.focus();
}

async function next() {
  if (shown?.caption) saved.push(shown); // a correction that was skipped
  shown = shown?.caption ? null : shown;
  const view = await ask("/next");
  show(view);
  byId("saved").textContent = "";
  byId("count").textContent = view.count;
  byId("left").textContent = view.left === null ? "" : ` · Images with none: ${view.left}`;
}

function back() {
  show(saved.pop());
  byId("saved").textContent = "Submit replaces this caption, and Skip keeps it.";
}

// Once it is saved the image goes, whatever becomes of the next, so that it is not captioned again.
async function save() {
  const [{ submission, item, digest }, caption] = [shown, typedIn(box)];
  const path = shown.caption ? "/corrections" : "/captions";
  const { count } = await ask(path, { submission, item, digest, caption, participant: participant() });
  saved.push({ ...shown, caption });
  saved.splice(0, saved.length - REMEMBERED);
  byId("count").textContent = count;
  byId("saved").textContent = "Your caption is saved.";
  byId("view").removeAttribute("src");
  box.value = "";
  shown = null;
}

// One request at a time, so that a second Enter cannot caption the next image with the same words.
function alone(work) {
  return reporting(async () => {
    if (busy) return;
    busy = box.readOnly = true;
    try {
      await work();
    } finally {
      busy = box.readOnly = false;
    }
  });
}

byId("form").addEventListener("submit", alone(async () => {
  if (shown) await save();
  await next();
}));
byId("skip").addEventListener("click", alone(next));
byId("back").addEventListener("click", alone(back));
alone(next)();
