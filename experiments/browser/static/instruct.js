import { ask, byId, pause, reporting, typedIn } from "./common.js";
import { clearBox, drawnBox, onBoxes } from "./naming.js";

const box = byId("instruction");
let visit = null;
let turn = 0; // a new instruction or house ends the loop of the one before
let acting = false;
let frame = 0;
let dropped = 0;

// Dims the frame, except where the instruction's words point.
function drawAttention(rows) {
  const canvas = byId("attention");
  [canvas.width, canvas.height] = [rows[0]?.length ?? 1, rows.length || 1];
  const pen = canvas.getContext("2d");
  const peak = Math.max(0.3, ...rows.flat());
  rows.forEach((row, y) => row.forEach((weight, x) => {
    pen.fillStyle = `rgba(0, 0, 0, ${0.5 * (1 - Math.sqrt(weight / peak))})`;
    pen.fillRect(x, y, 1, 1);
  }));
}

function showFrame(view) {
  byId("view").src = view.image;
  frame = view.frame;
  clearBox();
}

function showWords(words) {
  const list = Object.entries(words).map(([word, count]) => `“${word}” from ${count} example${count > 1 ? "s" : ""}`);
  byId("words").textContent = list.length ? `It has learned ${list.join(", ")}.` : "";
}

function showRoom(room) {
  turn += 1;
  acting = false;
  showFrame(room);
  byId("things").textContent = room.things.join(", ");
  for (const id of ["inner", "result", "warning"]) byId(id).textContent = "";
  drawAttention([]);
  if (!byId("naming")) return;
  dropped = room.dropped;
  byId("again").disabled = !dropped;
  showWords(room.words);
}

async function newHouse() {
  const house = await ask(visit ? `/house?after=${visit}` : "/house", {});
  visit = house.visit;
  showRoom(house);
  box.focus();
}

async function drop(more) {
  turn += 1;
  acting = false;
  showRoom(await ask("/drop", { visit, count: dropped + more }));
}

async function teach() {
  if (!drawnBox()) throw new Error("First drag a box round the object.");
  const { word, words } = await ask("/name", { visit, word: typedIn(byId("word")), box: drawnBox(), frame });
  showWords(words);
  box.placeholder = `Lift the ${word}.`;
  box.focus();
}

async function watch(mine) {
  for (let step = { acted: 0 }; !step.done; ) {
    [step] = await Promise.all([ask("/step", { visit, acted: step.acted }), pause(1000 / byId("view").dataset.rate)]);
    if (mine !== turn) return;
    showFrame(step);
    acting = !step.done;
    byId("inner").textContent = step.inner_speech;
    drawAttention(step.attention);
    const ending = step.said ? `It says “${step.said}”.` : "It has run out of time.";
    if (step.done) byId("result").textContent = step.lifted ? `It lifts the ${step.lifted}.` : ending;
  }
}

// The agent goes on with the last instruction until the server has accepted the next.
async function instruct() {
  const told = visit;
  const { unknown, unheard } = await ask("/tell", { visit, instruction: typedIn(box) });
  if (told !== visit) return;
  const mine = ++turn;
  const list = (words) => words.map((word) => `“${word}”`).join(", ");
  byId("warning").textContent = (unknown.length ? `The agent does not know ${list(unknown)}. ` : "")
    + (unheard.length ? `That is too long: it does not hear ${list(unheard)}.` : "");
  byId("result").textContent = "Acting…";
  acting = true;
  box.select();
  await watch(mine).catch((error) => {
    if (mine === turn) [acting, byId("result").textContent] = [false, "It has stopped."];
    throw error;
  });
}

byId("form").addEventListener("submit", reporting(instruct));
byId("house").addEventListener("click", reporting(newHouse));
if (byId("naming")) {
  onBoxes(() => !acting, () => byId("word").select());
  byId("drop").addEventListener("click", reporting(() => drop(1)));
  byId("again").addEventListener("click", reporting(() => drop(0)));
  byId("naming").addEventListener("submit", reporting(teach));
}
reporting(newHouse)();
