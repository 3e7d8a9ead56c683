// Dragging a box on the frame. Its corners are shares of the frame's sides.
import { byId } from "./common.js";

const [stage, outline] = [byId("stage"), byId("outline")];
let start = null;
let corners = null;

export const drawnBox = () => corners;

export function clearBox() {
  start = corners = null;
  outline.hidden = true;
}

// The image keeps its proportions, so it may not fill the stage.
function picture() {
  const [{ left, top, width, height }, view] = [stage.getBoundingClientRect(), byId("view")];
  const scale = Math.min(width / view.naturalWidth, height / view.naturalHeight);
  const [w, h] = [scale * view.naturalWidth, scale * view.naturalHeight];
  return { w, h, insetX: (width - w) / 2, insetY: (height - h) / 2, left, top };
}

function pointOf(event) {
  const { w, h, insetX, insetY, left, top } = picture();
  const shares = [(event.clientX - left - insetX) / w, (event.clientY - top - insetY) / h];
  return shares.map((share) => Math.min(1, Math.max(0, share)));
}

function drawBox(box) {
  const { w, h, insetX, insetY } = picture();
  const [left, top, right, bottom] = (corners = box);
  const px = { left: insetX + left * w, top: insetY + top * h, width: (right - left) * w, height: (bottom - top) * h };
  for (const [side, length] of Object.entries(px)) outline.style[side] = `${length}px`;
  outline.hidden = false;
}

export function onBoxes(mayDraw, drawn) {
  stage.addEventListener("pointerdown", (event) => {
    if (!mayDraw()) return;
    event.preventDefault();
    clearBox();
    start = pointOf(event);
    stage.setPointerCapture(event.pointerId);
  });
  stage.addEventListener("pointermove", (event) => {
    if (!start) return;
    const [x, y] = pointOf(event);
    drawBox([Math.min(start[0], x), Math.min(start[1], y), Math.max(start[0], x), Math.max(start[1], y)]);
  });
  stage.addEventListener("pointerup", () => {
    if (start && corners) drawn();
    start = null;
  });
  stage.addEventListener("pointercancel", clearBox);
}
