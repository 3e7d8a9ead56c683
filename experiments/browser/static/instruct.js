import { ask, byId, pause, reporting, typedIn } from "./common.js";
import { clearBox, drawnBox, onBoxes } from "./naming.js";

const box = byId("instruction");
let visit = sessionStorage.getItem("visit"); // so that taught words outlive a reload
let turn = 0; // a new instruction or house ends the loop of the one before
let acting = false;
let frame = 0;
let dropped = 0;
let examples = 0;
let lastWord = ""; // of the newest object

// Dims the frame, except where the instruction's heat map is high.
function drawAttention(rows) {
  const canvas = byId("attention");
  [canvas.width, canvas.height] = [rows[0]?.length ?? 1, rows.length || 1];
  const pen = canvas.getContext("2d");
  rows.forEach((row, y) => row.forEach((weight, x) => {
    pen.fillStyle = `rgba(0, 0, 0, ${0.55 * (1 - weight)})`;
    pen.fillRect(x, y, 1, 1);
  }));
}

function showFrame(view) {
  byId("view").src = view.image;
  frame = view.frame;
  clearBox();
}

function setActing(value) {
  acting = value;
  byId("stop").disabled = !value;
}

function stop() {
  turn += 1;
  setActing(false);
}

function showTaught({ things, words, saved, gone }) {
  byId("things").textContent = things.join("; ");
  if (!byId("naming")) return;
  examples = Object.values(words).reduce((sum, count) => sum + count, 0);
  byId("undo").disabled = byId("save").disabled = !examples;
  const list = Object.entries(words).map(([word, count]) => `“${word}” from ${count} example${count > 1 ? "s" : ""}`);
  list.unshift(...saved.map((word) => `“${word}” before it was saved`));
  const notes = list.length ? [`It has learned ${list.join(", ")}.`] : [];
  if (gone.length) notes.push(`The room is full, so these have made way for newer objects: ${gone.join("; ")}.`);
  byId("words").textContent = notes.join(" ");
}

function showRoom(room) {
  stop();
  turn += 1;
  showFrame(room);
  showTaught(room);
  for (const id of ["inner", "result", "warning"]) byId(id).textContent = "";
  drawAttention([]);
  if (!byId("naming")) return;
  dropped = room.dropped;
  byId("again").disabled = !dropped;
  byId("word").value = "";
}

async function newHouse() {
  const house = await ask(visit ? `/house?after=${visit}` : "/house", {});
  sessionStorage.setItem("visit", (visit = house.visit));
  showRoom(house);
  box.focus();
}

async function drop(more) {
  stop();
  showRoom(await ask("/drop", { visit, count: dropped + more }));
  byId("word").value = lastWord = more ? "" : lastWord;
}

async function teach() {
  if (!drawnBox()) throw new Error("First drag a box round the object.");
  const taught = await ask("/name", { visit, word: typedIn(byId("word")), box: drawnBox(), frame });
  showTaught(taught);
  [lastWord, byId("word").value] = [taught.word, ""];
  box.placeholder = `Lift the ${taught.word}.`;
  box.focus();
}

async function undo() {
  stop();
  showTaught(await ask("/undo", { visit, keep: examples - 1 }));
  lastWord = "";
}

async function save() {
  byId("result").textContent = `Saved in ${(await ask("/save", { visit })).folder}.`;
}

function endingOf(step) {
  if (step.reached) return `It arrives at the ${step.reached}.`;
  if (step.lifted) return `It lifts the ${step.lifted}.`;
  if (step.put_down) return `It puts down the ${step.put_down}.`;
  return step.said ? `It says “${step.said}”.` : "It has run out of time.";
}

async function watch(mine) {
  for (let step = { acted: 0 }; !step.done; ) {
    [step] = await Promise.all([ask("/step", { visit, acted: step.acted }), pause(1000 / byId("view").dataset.rate)]);
    if (mine !== turn) {
      // After Stop the server is a frame ahead, and a box must be drawn on the frame that it has.
      if (mine + 1 === turn && !acting && step.frame > frame) showFrame(step);
      return;
    }
    showFrame(step);
    setActing(!step.done);
    byId("inner").textContent = step.inner_speech;
    drawAttention(step.attention);
    if (step.done) byId("result").textContent = endingOf(step);
  }
}

function halt() {
  stop();
  byId("result").textContent = "It has stopped.";
}

// The agent goes on with the last instruction until the server has accepted the next.
async function instruct() {
  const told = visit;
  const { unknown } = await ask("/tell", { visit, instruction: typedIn(box) });
  if (told !== visit) return;
  const mine = ++turn;
  const list = (words) => words.map((word) => `“${word}”`).join(", ");
  byId("warning").textContent = unknown.length ? `The agent does not know ${list(unknown)}.` : "";
  byId("result").textContent = "Acting…";
  setActing(true);
  box.select();
  await watch(mine).catch((error) => {
    if (mine === turn) halt();
    throw error;
  });
}

byId("form").addEventListener("submit", reporting(instruct));
byId("house").addEventListener("click", reporting(newHouse));
byId("stop").addEventListener("click", halt);
if (byId("naming")) {
  byId("undo").addEventListener("click", reporting(undo));
  byId("save").addEventListener("click", reporting(save));
  onBoxes(() => !acting, () => byId("word").select());
  byId("drop").addEventListener("click", reporting(() => drop(1)));
  byId("again").addEventListener("click", reporting(() => drop(0)));
  byId("naming").addEventListener("submit", reporting(teach));
}
reporting(newHouse)();
