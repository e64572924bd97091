// From keys to the names of actions.

import { $ } from "./dom.js";

const LETTERS = {
  a: "accept", r: "reject", e: "retype", o: "adopt", u: "undo", j: "next", k: "previous", w: "look",
  "/": "search", b: "bulk", n: "photo", m: "memory", x: "export", "?": "help",
};
const ARROWS = { ArrowDown: "next", ArrowUp: "previous" };
const IN_LIST = { Home: "first", End: "last", Enter: "retype" };
const REPEATING = ["next", "previous", "look"]; // a key that is held down must not decide

export function listenForKeys(perform) {
  $("letters").checked = localStorage.getItem("letters") !== "false";
  $("letters").onchange = () => localStorage.setItem("letters", $("letters").checked);
  document.onkeydown = (event) => {
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    if (!event.repeat || REPEATING.includes(action)) perform(action);
  };
}

function actionFor({ key, target, shiftKey, altKey, ctrlKey, metaKey, isComposing }) {
  if (isComposing || document.querySelector("dialog[open]")) return null;
  if (target.closest("#retyping")) {
    return key === "Escape" ? "cancel" : key === "Enter" && !shiftKey && target === $("typed") && "save";
  }
  if (target === $("search")) return key === "ArrowDown" && "results";
  if (target.matches("select")) return key === "Escape" && "results";
  if (ctrlKey || metaKey) return key === "z" && !shiftKey && "undo";
  if (altKey) return null;
  const scrolls = target === $("caption") || target === $("evidence");
  const arrow = !(scrolls && target.scrollHeight > target.clientHeight) && ARROWS[key];
  return arrow || (target === $("queue") && IN_LIST[key]) || ($("letters").checked && LETTERS[key.toLowerCase()]);
}
