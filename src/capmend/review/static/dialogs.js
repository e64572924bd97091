// The dialogs: accept above a confidence, export, teach, caption a new photo, and the keys.

import { get, post, upload } from "./api.js";
import { $, count, diffNodes, element, percent } from "./dom.js";

const formOf = (name) => $(`${name}-dialog`).querySelector("form");

export function open(name) {
  const form = formOf(name);
  document.querySelector("dialog[open]")?.close();
  if (name !== "photo" && !form.busy) form.querySelector("output")?.replaceChildren();
  $(`${name}-dialog`).showModal();
  form.dispatchEvent(new Event("input"));
}

export function setUp({ acceptAbove, taught }) {
  for (const button of document.querySelectorAll("[data-close]")) button.onclick = () => button.closest("dialog").close();
  formOf("help").onsubmit = (event) => event.preventDefault();
  setUpBulk(acceptAbove);
  setUpExport();
  setUpPhoto();
  onSubmit(formOf("memory"), "Adding. This takes as long as it takes to look at each photo.", async () => {
    const done = await post("memory");
    taught();
    return [...account(done), element("p", "To use it elsewhere: ", element("code", `--model ${done.path}`))];
  });
}

export function showSummary({ counts, model_folder, decisions_file }) {
  $("decisions-file").textContent = decisions_file;
  $("memory-text").replaceChildren(
    `You have accepted or retyped ${count(counts.accepted + counts.retyped, "caption")}. `,
    "The model can recall your captions when it meets similar photos, with no training. Its memory is kept in ",
    element("code", model_folder),
    ". The starter model never changes.",
  );
}

/** Run `work` on submit, and show what it returns, or its error, in the form's <output>. */
function onSubmit(form, waiting, work) {
  const button = form.querySelector(".primary");
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.busy) return;
    button.ariaDisabled = String((form.busy = true));
    say(form, [waiting]);
    await work(form.elements).then((nodes) => say(form, nodes), (error) => say(form, [error.message], true));
    button.ariaDisabled = String((form.busy = false));
  };
}

function say(form, nodes, failed = false) {
  const output = form.querySelector("output");
  output.classList.toggle("failed", failed);
  output.replaceChildren(...nodes);
}

function account({ message, problems }) {
  const shown = problems.slice(0, 5).map((line) => element("li", line));
  const passed = shown.length ? [element("p", problems.length > 5 ? "Passed over, among others:" : "Passed over:"), element("ul", ...shown)] : [];
  return [element("p", message), ...passed];
}

function setUpBulk(acceptAbove) {
  const form = formOf("bulk");
  const field = form.elements.percent;
  form.oninput = async () => {
    const asked = field.value;
    if (!field.validity.valid) return say(form, []);
    const page = await get("rows", { status: "open", confidence: asked / 100, limit: 0 }).catch(() => null);
    if (page && asked === field.value) say(form, [`${count(page.total, "caption")} would be accepted.`]);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    $("bulk-dialog").close();
    acceptAbove(field.value / 100);
  };
}

function setUpExport() {
  const form = formOf("export");
  const { format, undecided, beside_images, overwrite } = form.elements;
  form.oninput = () => (beside_images.disabled = !format.selectedOptions[0].closest("[data-with-images]"));
  onSubmit(form, "Writing…", async () => {
    const done = await post("export", {
      format: format.value,
      undecided: undecided.value,
      beside_images: beside_images.checked,
      overwrite: overwrite.checked,
    });
    const place = done.path && !done.message.includes(done.path) ? [element("code", done.path)] : [];
    return [...account(done), ...place];
  });
}

function setUpPhoto() {
  const form = formOf("photo");
  const { photo, draft } = form.elements;
  const preview = $("new-photo");
  preview.onload = () => (preview.hidden = false);
  preview.onerror = () => (preview.hidden = true);
  photo.onchange = () => {
    URL.revokeObjectURL(preview.src);
    preview.hidden = true;
    if (!photo.files.length) return;
    preview.src = URL.createObjectURL(photo.files[0]);
    form.requestSubmit();
  };
  onSubmit(form, "Looking at the photo…", async function answer() {
    const [file] = photo.files;
    const nodes = draft.value.trim()
      ? mended(await upload("edit", file, { caption: draft.value }))
      : [element("p.caption", (await upload("caption", file)).caption)];
    return photo.files[0] && photo.files[0] !== file ? answer() : nodes;
  });

  const take = (files) => {
    open("photo");
    draft.value = "";
    photo.files = files;
    photo.onchange();
  };
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  document.ondragover = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  };
  document.ondragleave = (event) => event.relatedTarget || document.body.classList.remove("dropping");
  document.ondrop = (event) => {
    document.body.classList.remove("dropping");
    if (!hasFiles(event)) return;
    event.preventDefault();
    take(event.dataTransfer.files);
  };
  document.onpaste = ({ clipboardData, target }) => {
    const isText = target.matches("input, textarea") && clipboardData.types.includes("text/plain");
    if (clipboardData.files.length && !isText) take(clipboardData.files);
  };
}

function mended({ original, edits, fit, flagged, suggestion }) {
  const characters = [...original]; // spans count code points
  const pieces = edits.flatMap((edit, index) => [
    { kind: "same", text: characters.slice(edits[index - 1]?.span[1] ?? 0, edit.span[0]).join("") },
    { kind: "removed", text: edit.old },
    { kind: "added", text: edit.new },
  ]);
  pieces.push({ kind: "same", text: characters.slice(edits.at(-1)?.span[1] ?? 0).join("") });
  const verdict = flagged ? `It seems to be about another photo. ${suggestion ? `Try: ${suggestion}` : ""}` : edits.length ? "" : "Nothing to change.";
  return [element("p.caption", ...diffNodes(pieces.filter((piece) => piece.text))), element("p", `Your caption fits ${percent(fit)}. ${verdict}`)];
}
