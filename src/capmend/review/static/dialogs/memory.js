// Teaching the model, and what it has been taught.

import { get, post, remove } from "../api.js";
import { $, count, element } from "../dom.js";
import { summary } from "../summary.js";
import { account, formOf, latestOnly, run, say } from "./common.js";

const form = formOf("memory");
const { search } = form.elements;
const ask = latestOnly(form);

function list() {
  return ask(() => get("memory", { search: search.value }), ({ photos, total, words }) => {
    $("taught").hidden = !total;
    $("taught-title").textContent = `In the memory: ${count(total, "photo")}${photos.length < total ? `, ${photos.length} shown` : ""}`;
    $("taught-words").textContent = words.map((lesson) => `It ${lesson}.`).join(" ");
    form.querySelector(".listed").replaceChildren(...photos.map(item));
  });
}

function item({ key, file_name, captions }) {
  const button = Object.assign(element("button", "Remove"), { type: "button", ariaLabel: `Remove ${file_name}` });
  button.onclick = ({ detail }) => detail < 2 && change("Removing…", () => remove(`memory/${key}`));
  return element("li", button, element("small", file_name), ...captions.map((caption) => element("span", caption)));
}

function change(waiting, request) {
  return run(form, waiting, async () => {
    const done = await request();
    await list();
    return account(done);
  });
}

form.addEventListener("open", () => {
  const { counts, model_folder } = summary;
  if (form.ariaBusy !== "true") say(form, []);
  $("memory-text").replaceChildren(
    `You have accepted or retyped ${count(counts.accepted + counts.retyped, "caption")}. `,
    "The model recalls them when it meets similar photos, with no training. A caption that you undo or reject is taken out again. ",
    "Other commands use this memory with ",
    element("code", `--model ${model_folder}`),
    ".",
  );
  list();
});
search.oninput = list;
search.onkeydown = (event) => event.key !== "Enter" || event.preventDefault();
form.onsubmit = () => change("Adding. This takes as long as it takes to look at each photo.", () => post("memory"));
