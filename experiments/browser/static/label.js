import { ask, byId, reporting, typedIn } from "./common.js";
import { participant } from "./participant.js";

const box = byId("caption");
let shown = null;
let busy = false;

async function next() {
  shown = await ask("/next");
  byId("view").src = shown.image;
  byId("saved").textContent = "";
  byId("count").textContent = shown.count;
  byId("left").textContent = shown.left === null ? "" : ` · Images with none: ${shown.left}`;
  box.value = "";
  box.focus();
}

// Once it is saved the image goes, whatever becomes of the next, so that it is not captioned again.
async function save() {
  const { submission, item, digest } = shown;
  const { count } = await ask("/captions", { submission, item, digest, caption: typedIn(box), participant: participant() });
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
alone(next)();
