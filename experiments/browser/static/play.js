import { ask, byId, pause, reporting, typedIn } from "./common.js";
import { participant } from "./participant.js";

const KEYS = {
  ArrowUp: ["move", 1], KeyW: ["move", 1], ArrowDown: ["move", -1], KeyS: ["move", -1],
  ArrowLeft: ["turn", 2], KeyA: ["turn", 2], ArrowRight: ["turn", -2], KeyD: ["turn", -2],
  KeyQ: ["turn", 1], KeyE: ["turn", -1], KeyR: ["look", 1], KeyF: ["look", -1],
  KeyG: ["hand", 1], KeyL: ["hand", 2], KeyP: ["hand", 3],
};
const ENDINGS = {
  success: "Right: reward 1.",
  too_early: "Reward 0: that came before the instruction.",
  wrong_object: "Reward 0: that is the wrong object.",
  wrong_color: "Reward 0: that is the wrong colour.",
  wrong_words: "Reward 0: the answer must be one of the colour words, alone.",
  timeout: "Reward 0: the time is up.",
  abandoned: "Not counted: the time ran out with the controls idle or the connection down.",
};
const MAX_WAITING_MOVES = 3; // or hasty tapping would walk on long after it stopped
const { rate, seconds } = byId("view").dataset;
const answer = byId("answer");
const held = new Set();
let waiting = []; // an action for each coming step
let running = false;

function show(view) {
  byId("view").src = view.image;
  byId("instruction").textContent = view.instruction || "Wait for the instruction…";
  byId("clock").textContent = `${Math.ceil(seconds - view.seconds)} s left`;
  byId("result").textContent = ENDINGS[view.ending] ?? "";
  if (view.scores) {
    const sum = (rewards) => `${rewards.reduce((a, b) => a + b, 0)} of ${rewards.length}`;
    byId("scores").textContent = `Stored so far: lift ${sum(view.scores.lift)}, ask colour ${sum(view.scores.ask_color)}.`;
  }
}

function setRunning(value) {
  running = value;
  held.clear();
  waiting = [];
  answer.disabled = byId("say").disabled = !value;
  for (const control of document.querySelectorAll("[data-task], #participant")) control.disabled = value;
}

// A step takes one value of each field, so a second tap waits for the next step.
function enqueue(field, value) {
  const last = waiting.at(-1);
  if (last && !(field in last)) last[field] = value;
  else if (field === "hand" || field === "text" || waiting.length < MAX_WAITING_MOVES) waiting.push({ [field]: value });
}

function press(code) {
  held.add(code);
  enqueue(...KEYS[code]);
}

// The episode's token outlives a reload, which then resumes it.
async function play(path, request, button) {
  setRunning(true);
  byId("view").focus();
  try {
    let view = await ask(path, request);
    sessionStorage.setItem("episode", view.episode);
    let began = Infinity;
    for (show(view); view.outcome === "running"; show(view)) {
      // The server keeps the clock, and the quickest reply tells it best. The keys are read just before each tick.
      began = Math.min(began, performance.now() - 1000 * view.clock);
      await pause(began + 1000 * (view.seconds + 1 / rate) - performance.now() - 50);
      const action = { ...Object.fromEntries([...held].map((code) => KEYS[code])), ...waiting.shift() };
      view = await ask("/step", { episode: view.episode, action, acted: view.acted });
    }
  } finally {
    sessionStorage.removeItem("episode");
    setRunning(false);
    answer.value = "";
    button.focus();
  }
}

// The world takes only a bare word for an answer, and people write "Pink." or "it is pink".
function bareAnswer(text) {
  const words = text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const named = new Set(words.filter((word) => answer.dataset.colors.split(" ").includes(word)));
  return named.size === 1 && !words.some((word) => ["not", "no", "t"].includes(word)) ? [...named][0] : text;
}

function closeBox() {
  answer.value = "";
  byId("view").focus();
}

byId("form").addEventListener("submit", reporting(() => {
  if (answer.value.trim()) enqueue("text", bareAnswer(typedIn(answer)));
  closeBox();
}));
document.addEventListener("keydown", (event) => {
  if (!running || event.ctrlKey || event.metaKey || event.altKey) return;
  if (byId("form").contains(event.target)) {
    if (event.key === "Escape") closeBox();
  } else if (event.key === "Enter") {
    event.preventDefault();
    held.clear();
    answer.focus();
  } else if (event.code in KEYS) {
    event.preventDefault();
    if (!event.repeat) press(event.code);
  }
});
document.addEventListener("keyup", (event) => held.delete(event.code));
window.addEventListener("blur", () => held.clear());
for (const button of document.querySelectorAll("[data-key]")) {
  button.addEventListener("pointerdown", () => running && press(button.dataset.key));
  for (const type of ["pointerup", "pointerleave"]) button.addEventListener(type, () => held.delete(button.dataset.key));
}
const starts = document.querySelectorAll("[data-task]");
for (const button of starts) {
  const request = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
  const start = () => play("/start", { task: button.dataset.task, participant: participant(), request: request() }, button);
  button.addEventListener("click", reporting(start));
}
const episode = sessionStorage.getItem("episode");
// No count of actions is -1, so this only asks for the view.
if (episode) reporting(() => play("/step", { episode, action: {}, acted: -1 }, starts[0]))();
