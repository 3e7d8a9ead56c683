import { byId, typedIn } from "./common.js";

const box = byId("participant");
box.value = sessionStorage.getItem("participant") ?? "";
box.addEventListener("input", () => sessionStorage.setItem("participant", box.value));

export const participant = () => typedIn(box);
