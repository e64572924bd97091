// Captioning a photo that is not in the collection, or mending its caption.

import { upload } from "../api.js";
import { $, diffNodes, element, percent } from "../dom.js";
import { summary } from "../summary.js";
import { formOf, latestOnly, open, say } from "./common.js";

const form = formOf("photo");
const { photo, draft } = form.elements;
const preview = $("new-photo");
const ask = latestOnly(form);
let hadPhoto = false;

function answer() {
  const [file] = photo.files;
  const caption = draft.value;
  say(form, file ? ["Looking at the photo…"] : []);
  const question = async () => {
    if (!file) return [];
    return caption.trim() ? mended(await upload("edit", file, { caption })) : [element("p.caption", (await upload("caption", file)).caption)];
  };
  ask(question, (nodes) => say(form, nodes));
}

function mended({ original, edits, claims, doubt, fit, flagged, suggestion, note }) {
  const characters = [...original]; // spans count code points
  const pieces = edits.flatMap((edit, index) => [
    { kind: "same", text: characters.slice(edits[index - 1]?.span[1] ?? 0, edit.span[0]).join("") },
    { kind: "removed", text: edit.old },
    { kind: "added", text: edit.new },
  ]);
  pieces.push({ kind: "same", text: characters.slice(edits.at(-1)?.span[1] ?? 0).join("") });
  const left = claims.filter(({ doubted, span }) => doubted && !edits.some((edit) => edit.span[0] < span[1] && span[0] < edit.span[1]));
  const lines = [
    note ?? `As you typed it${edits.length ? ", before these edits" : ""}, the caption was ${percent(doubt ?? 1 - fit)} likely to hold something false.`,
    flagged && `It seems to be about another photo.${suggestion ? ` Try: ${suggestion}` : ""}`,
    left.length && `Doubted, with no safe repair: ${left.map((claim) => `“${claim.text}”`).join(", ")}.`,
    !note && !flagged && !edits.length && !left.length && "Nothing to change.",
  ];
  return [element("p.caption", ...diffNodes(pieces.filter((piece) => piece.text))), element("p", lines.filter(Boolean).join(" "))];
}

function take(files) {
  if (!summary?.model_folder) return;
  open("photo");
  photo.files = files;
  photo.onchange();
}

preview.onload = () => (preview.hidden = false);
preview.onerror = () => (preview.hidden = true);
photo.onchange = () => {
  if (hadPhoto) draft.value = ""; // it was that photo's caption
  hadPhoto = photo.files.length > 0;
  URL.revokeObjectURL(preview.src);
  preview.hidden = true;
  if (hadPhoto) preview.src = URL.createObjectURL(photo.files[0]);
  answer();
};
form.onsubmit = answer;
$("photo-dialog").onclose = () => {
  if ($("photo-dialog").open) return;
  form.reset();
  photo.onchange();
};

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
document.ondragover = (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  document.body.classList.toggle("dropping", Boolean(summary?.model_folder));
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
