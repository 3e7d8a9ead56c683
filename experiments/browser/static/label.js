import { ask, byId, reporting } from "./common.js";

const box = byId("caption");
let shown = null;
let busy = false;

async function next() {
  shown = await ask("/next");
  byId("view").src = shown.image;
  byId("count").textContent = shown.count;
  box.value = "";
  box.focus();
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
  if (shown) await ask("/captions", { submission: shown.submission, item: shown.item, caption: box.value });
  await next();
}));
byId("skip").addEventListener("click", alone(next));
alone(next)();
