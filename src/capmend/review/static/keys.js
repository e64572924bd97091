// From keys and clicks to the names of actions. A key held down, or a double click, acts once.

import { $ } from "./dom.js";

const LETTERS = {
  a: "accept", r: "reject", e: "retype", i: "fromOriginal", o: "fromModel", p: "reopen", u: "undo", y: "redo",
  t: "take", s: "keep", d: "delete", c: "change", g: "takeAll", l: "nextPhrase", h: "previousPhrase",
  j: "next", k: "previous", w: "look", "/": "search", b: "bulk", f: "fixes", n: "photo", m: "memory", x: "export", v: "source",
  "?": "help",
};
const ARROWS = { ArrowDown: "next", ArrowUp: "previous", ArrowRight: "nextPhrase", ArrowLeft: "previousPhrase" };
const IN_LIST = { Home: "first", End: "last", Enter: "retype" };
const REPEATING = ["next", "previous", "nextPhrase", "previousPhrase", "look"];

export function listen(perform) {
  $("letters").checked = localStorage.getItem("letters") !== "false";
  $("letters").onchange = () => localStorage.setItem("letters", $("letters").checked);
  document.onkeydown = (event) => {
    const action = actionFor(event);
    if (action || (event.repeat && event.key === "Enter")) event.preventDefault(); // Enter presses buttons too
    if (!action || (event.repeat && !REPEATING.includes(action))) return;
    if (event.target.matches("select")) $("main").focus({ preventScroll: true });
    perform(action);
  };
  document.onclick = ({ target, detail }) => {
    const action = target.closest("[data-action]")?.dataset.action;
    if (action && (detail < 2 || REPEATING.includes(action))) perform(action);
  };
}

function actionFor({ key = "", target, shiftKey, altKey, ctrlKey, metaKey, isComposing }) {
  if (isComposing || document.querySelector("dialog[open]")) return null;
  if (target === $("early")) return key === "Enter" && "nothing";
  if (target.id === "phrase-box") return { Enter: "savePhrase", Escape: "cancelPhrase" }[key];
  if (target.closest("#retyping, #retyping-buttons")) {
    return key === "Escape" ? "cancel" : key === "Enter" && !shiftKey && target === $("typed") && "save";
  }
  if (target === $("search")) return (key === "ArrowDown" || key === "Escape") && "results";
  if (ctrlKey || metaKey) return { z: shiftKey ? "redo" : "undo", y: ctrlKey && "redo" }[key.toLowerCase()];
  if (altKey) return null;
  const letter = $("letters").checked && LETTERS[key.toLowerCase()];
  if (target.matches("select")) return key === "Escape" ? "results" : letter;
  const scrolls = /Up|Down/.test(key) && target.matches("#text, #evidence") && target.scrollHeight > target.clientHeight;
  return (!scrolls && ARROWS[key]) || (target === $("queue") && IN_LIST[key]) || letter;
}
