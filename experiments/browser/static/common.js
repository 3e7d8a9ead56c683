export const byId = (id) => document.getElementById(id);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const PATIENCE_MS = 5000; // for the first attempt; each further one gets that much more
const GATEWAY_FAULTS = [502, 503, 504];
const NO_ANSWER = "The server does not answer. Trying again…";

// Null if the request or its answer was lost.
async function attempt(path, options, patience) {
  try {
    const response = await fetch(path, { ...options, signal: AbortSignal.timeout(patience) });
    return GATEWAY_FAULTS.includes(response.status) ? null : { response, text: await response.text() };
  } catch {
    return null;
  }
}

// Asks until the server answers, so every request must be safe to repeat. Without a body it is a GET.
// A refusal becomes an Error with the server's message.
export async function ask(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let reply;
  for (let tries = 1; !(reply = await attempt(path, options, tries * PATIENCE_MS)); tries++) {
    byId("error").textContent = NO_ANSWER;
    await pause(Math.min(250 * tries, 2000));
  }
  if (byId("error").textContent === NO_ANSWER) byId("error").textContent = "";
  const { response, text } = reply;
  const isJson = response.headers.get("Content-Type") === "application/json";
  if (!response.ok) throw new Error(isJson ? JSON.parse(text).error : response.statusText);
  return JSON.parse(text);
}

// In place of `maxlength`, which cuts a text without a word.
export function typedIn(box) {
  const [length, limit] = [[...box.value].length, Number(box.dataset.limit)];
  if (length > limit) {
    const count = (number) => number.toLocaleString("en");
    throw new Error(`That is ${count(length)} characters, and the limit is ${count(limit)}. Shorten it.`);
  }
  return box.value;
}

export function reporting(work) {
  return async (event) => {
    event?.preventDefault();
    byId("error").textContent = "";
    try {
      await work(event);
    } catch (error) {
      byId("error").textContent = error.message;
    }
  };
}
