import { ask, byId, pause, reporting, typedIn } from "./common.js";

let turn = 0; // a new instruction or scene ends the loop of the one before
let shown = {};
const quoted = (words) => words.map((word) => `“${word}”`).join(", ");

function figureFor(camera, index) {
  const [figure, image, heat, caption] = ["figure", "img", "img", "figcaption"].map((tag) => document.createElement(tag));
  [image.alt, heat.alt, caption.textContent] = [camera.name, `Where the instruction points in ${camera.name}`, camera.name];
  image.addEventListener("click", reporting((event) => {
    return change("/photograph", { taken: shown.photos, click: [index, ...sharesOf(event, image)] });
  }));
  figure.append(image, heat, caption);
  return byId("cameras").appendChild(figure);
}

function sharesOf(event, image) {
  return [event.offsetX / image.clientWidth, event.offsetY / image.clientHeight].map((x) => Math.min(Math.max(x, 0), 1));
}

function show(view) {
  shown = view;
  view.cameras.forEach((camera, index) => {
    const [image, heat] = (byId("cameras").children[index] ?? figureFor(camera, index)).children;
    [image.src, heat.src] = [camera.image, camera.heat];
  });
  const word = view.word ?? view.words.at(-1);
  byId("instruction").placeholder = view.suggestion || (word ? `Pick up the ${word}.` : "");
  byId("drop").hidden = view.dropped === null;
  const notes = view.words.length ? [`It has learned ${quoted(view.words)}.`] : [];
  if (view.photos) notes.push(`${view.photos} ${view.photos > 1 ? "photos wait" : "photo waits"} for a name.`);
  byId("words").textContent = notes.join(" ");
}

function stop(result = "") {
  turn += 1;
  byId("stop").disabled = true;
  byId("result").textContent = result;
}

async function change(path, body) {
  stop();
  for (const id of ["inner", "warning"]) byId(id).textContent = "";
  show(await ask(path, body));
}

function endingOf({ outcome, said }) {
  const ending = outcome ? `Result: ${outcome.replace("_", " ")}.` : "The episode has ended.";
  return said ? `It says “${said}”. ${ending}` : ending;
}

async function instruct() {
  const { unknown } = await ask("/tell", { instruction: typedIn(byId("instruction")) });
  stop("Acting…");
  const mine = turn;
  byId("stop").disabled = false;
  byId("warning").textContent = unknown.length ? `The agent does not know ${quoted(unknown)}.` : "";
  try {
    for (let step = { acted: 0 }; !step.done; ) {
      [step] = await Promise.all([ask("/step", { acted: step.acted }), pause(1000 / byId("cameras").dataset.rate)]);
      if (mine !== turn) return;
      show(step);
      byId("inner").textContent = step.inner_speech;
      if (step.done) stop(endingOf(step));
    }
  } catch (error) {
    if (mine !== turn) return;
    stop();
    throw error;
  }
}

const named = () => ({ word: typedIn(byId("word")) });
const clicks = {
  renew: () => change("/renew", {}),
  stop: () => stop("It has stopped."),
  drop: () => change("/drop", { count: shown.dropped + 1 }),
  photograph: () => change("/photograph", { taken: shown.photos }),
  forget: () => change("/forget", named()),
  save: async () => (byId("result").textContent = `Saved in ${(await ask("/save", {})).folder}.`),
};
for (const [id, work] of Object.entries(clicks)) byId(id).addEventListener("click", reporting(work));
byId("form").addEventListener("submit", reporting(instruct));
byId("naming").addEventListener("submit", reporting(() => change("/teach", named())));
reporting(clicks.renew)();
