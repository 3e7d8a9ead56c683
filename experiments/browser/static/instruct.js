import { ask, byId, pause, reporting, typedIn } from "./common.js";

const box = byId("instruction");
let visit = null;
let turn = 0; // a new instruction or house ends the loop of the one before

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

async function newHouse() {
  const house = await ask("/house", {});
  turn += 1;
  visit = house.visit;
  byId("view").src = house.image;
  byId("things").textContent = house.things.join(", ");
  for (const id of ["inner", "result", "warning"]) byId(id).textContent = "";
  drawAttention([]);
  box.focus();
}

async function watch(mine) {
  for (let step = { acted: 0 }; !step.done; ) {
    [step] = await Promise.all([ask("/step", { visit, acted: step.acted }), pause(1000 / byId("view").dataset.rate)]);
    if (mine !== turn) return;
    byId("view").src = step.image;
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
  box.select();
  await watch(mine).catch((error) => {
    if (mine === turn) byId("result").textContent = "It has stopped.";
    throw error;
  });
}

byId("form").addEventListener("submit", reporting(instruct));
byId("house").addEventListener("click", reporting(newHouse));
reporting(newHouse)();
