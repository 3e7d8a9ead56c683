export const byId = (id) => document.getElementById(id);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Without a body it is a GET. A refusal becomes an Error with the server's message.
export async function ask(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Try again once it is back.");
  });
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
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
