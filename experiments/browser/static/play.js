import { ask, byId, pause, reporting } from "./common.js";

const KEYS = {
  ArrowUp: ["move", 1], KeyW: ["move", 1], ArrowDown: ["move", -1], KeyS: ["move", -1],
  ArrowLeft: ["turn", 2], KeyA: ["turn", 2], ArrowRight: ["turn", -2], KeyD: ["turn", -2],
  KeyQ: ["turn", 1], KeyE: ["turn", -1], KeyR: ["look", 1], KeyF: ["look", -1],
  KeyG: ["hand", 1], KeyL: ["hand", 2], KeyP: ["hand", 3],
};
const ENDINGS = {
  success: "Right: reward 1.",
  wrong_object: "Reward 0: the wrong object, or too early.",
  wrong_words: "Reward 0: not the bare colour word, or too early.",
  timeout: "Reward 0: the time is up.",
};
const { rate, seconds } = byId("view").dataset;
const answer = byId("answer");
const held = new Set();
let tapped = {};
let running = false;

function show(view) {
  byId("view").src = view.image;
  byId("instruction").textContent = view.instruction || "Wait for the instruction…";
  byId("clock").textContent = `${Math.ceil(seconds - view.seconds)} s left`;
  byId("result").textContent = ENDINGS[view.outcome] ?? "";
  if (view.scores) {
    const sum = (rewards) => `${rewards.reduce((a, b) => a + b, 0)} of ${rewards.length}`;
    byId("scores").textContent = `Stored so far: lift ${sum(view.scores.lift)}, ask colour ${sum(view.scores.ask_color)}.`;
  }
}

function setRunning(value) {
  running = value;
  held.clear();
  tapped = {};
  answer.disabled = !value;
  for (const button of document.querySelectorAll("[data-task]")) button.disabled = value;
}

async function play({ target: button }) {
  setRunning(true);
  byId("view").focus();
  try {
    let view = await ask("/start", { task: button.dataset.task });
    const began = performance.now();
    for (show(view); view.outcome === "running"; show(view)) {
      // The keys are read just before each tick. The server keeps the clock.
      await pause(began + 1000 * (view.seconds + 1 / rate) - performance.now() - 50);
      const action = { ...Object.fromEntries([...held].map((code) => KEYS[code])), ...tapped };
      tapped = {};
      view = await ask("/step", { episode: view.episode, action });
    }
  } finally {
    setRunning(false);
    answer.value = "";
    button.focus();
  }
}

document.addEventListener("keydown", (event) => {
  if (!running || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === answer) {
    if (event.key === "Enter" && answer.value.trim()) tapped.text = answer.value;
    if (event.key === "Enter" || event.key === "Escape") {
      answer.value = "";
      byId("view").focus();
    }
  } else if (event.key === "Enter") {
    held.clear();
    answer.focus();
  } else if (event.code in KEYS) {
    event.preventDefault();
    held.add(event.code);
    if (!event.repeat) tapped[KEYS[event.code][0]] = KEYS[event.code][1];
  }
});
document.addEventListener("keyup", (event) => held.delete(event.code));
window.addEventListener("blur", () => held.clear());
for (const button of document.querySelectorAll("[data-task]")) button.addEventListener("click", reporting(play));
