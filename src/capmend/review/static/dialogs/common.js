// What the dialogs share. Each has a form, which gets an "open" event, and an <output> for its answers.

import { $, abridged, diffNodes, element } from "../dom.js";

const MOST_PROBLEMS = 5;

export const formOf = (name) => $(`${name}-dialog`).querySelector("form");

export function open(name) {
  const dialog = $(`${name}-dialog`);
  if (dialog.open) return;
  document.querySelector("dialog[open]")?.close();
  dialog.showModal();
  formOf(name).dispatchEvent(new Event("open"));
}

/** The button that had the focus may have been hidden or removed. */
const isFocusLost = () => document.activeElement === document.body || !document.activeElement.checkVisibility();

export function say(form, nodes, failed = false) {
  const output = form.querySelector("output");
  output.classList.toggle("failed", failed);
  output.replaceChildren(...nodes.filter(Boolean));
}

/** Do one piece of work at a time, and show what it returns, or its error. */
export async function run(form, waiting, work) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  say(form, [waiting]);
  await work().then((nodes) => say(form, nodes), (error) => say(form, [error.message], true));
  form.ariaBusy = "false";
  if (form.closest("dialog").open && isFocusLost()) form.querySelector("[data-close]").focus();
}

/** For questions that change nothing: only the last one asked is answered. */
export function latestOnly(form) {
  let latest;
  return async (question, onAnswer) => {
    const mine = (latest = Symbol());
    try {
      const answer = await question();
      if (mine === latest) onAnswer(answer);
    } catch (error) {
      if (mine === latest) say(form, [error.message], true);
    }
  };
}

export function account({ message, problems }) {
  const shown = problems.slice(0, MOST_PROBLEMS).map((line) => element("li", line));
  const heading = problems.length > MOST_PROBLEMS ? "Passed over, among others:" : "Passed over:";
  return [element("p", message), ...(shown.length ? [element("p.warning", heading), element("ul", ...shown)] : [])];
}

/** Fill a form's list with these changes, out of `total`. */
export function showChanges(form, changes, total) {
  const items = changes.map(({ where, diff }) => element("li", element("small", where), element("span", ...diffNodes(abridged(diff)))));
  if (total > changes.length) items.push(element("li.faint", `and ${(total - changes.length).toLocaleString("en")} more`));
  form.querySelector(".listed").replaceChildren(...items);
}

for (const button of document.querySelectorAll("[data-close]")) button.onclick = () => button.closest("dialog").close();
for (const dialog of document.querySelectorAll("dialog")) dialog.onclose = () => isFocusLost() && $("main").focus({ preventScroll: true });
for (const form of document.querySelectorAll("dialog form")) form.addEventListener("submit", (event) => event.preventDefault());
