// Exporting to a new place.

import { get, post, withToken } from "../api.js";
import { $, count, element } from "../dom.js";
import { summary } from "../summary.js";
import { account, formOf, latestOnly, run, say } from "./common.js";

const form = formOf("export");
const { format, undecided, beside_images, overwrite } = form.elements;
const ask = latestOnly(form);
let options = null;
let formatChosen = false;

function showOptions() {
  const copy = format.querySelector('[value="source"]');
  copy.hidden = copy.disabled = !options?.can_copy || undecided.value === "omit";
  if (options && (!formatChosen || format.selectedOptions[0].disabled)) format.value = copy.disabled ? options.format : "source";
  beside_images.disabled = !options?.beside_images.includes(format.value);
  const waiting = undecided.value === "proposed" && options?.unchecked;
  $("export-warning").textContent = waiting
    ? `Not checked, and so with no proposed edit: ${count(waiting, "caption")}. Those would be written as they are.${summary.checking.running ? " The check is still running." : ""}`
    : "";
}

function refresh() {
  return ask(() => get("export"), (fresh) => {
    options = fresh;
    showOptions();
  });
}

let opened;
form.addEventListener("open", () => {
  if (form.ariaBusy !== "true") say(form, []);
  overwrite.checked = false;
  opened = refresh();
});
form.onchange = ({ target }) => {
  formatChosen ||= target === format;
  showOptions();
  if (target === undecided) refresh();
};
form.onsubmit = () =>
  run(form, "Writing…", async () => {
    await opened;
    const done = await post("export", {
      format: format.value,
      undecided: undecided.value,
      beside_images: beside_images.checked && !beside_images.disabled,
      overwrite: overwrite.checked,
    });
    overwrite.checked = false; // it was meant for the files as they were, not for later changes to them
    const link = done.download && Object.assign(element("a", "Download"), { href: withToken(done.download), download: "" });
    return [...account(done), done.path && element("code", done.path), link];
  });
