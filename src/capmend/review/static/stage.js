// The row being decided: its photo, its caption, and the box to retype it in.

import { imageUrl } from "./api.js";
import { $, diffNodes, element, finding } from "./dom.js";

const unsaved = new Map(); // text typed for a row that was left before it was saved
let typingFor = null;

export const isTyping = () => typingFor !== null;

export function showPhoto(row, next) {
  const photo = $("photo");
  photo.hidden = false;
  $("no-photo").hidden = true;
  photo.onerror = () => {
    photo.hidden = true;
    $("no-photo").hidden = false;
    $("no-photo").textContent = `This photo cannot be shown${row.problem ? `: ${row.problem}` : ""}.`;
  };
  photo.removeAttribute("src"); // or the last photo would stand beside this caption until this one loads
  photo.src = imageUrl(row, "large");
  photo.alt = `The photo ${row.file_name}`;
  if (next) new Image().src = imageUrl(next, "large");
}

export function showCaption(row) {
  const [label, tone] = finding(row);
  const changed = row.proposed !== row.original;
  $("file-name").textContent = $("file-name").title = row.file_name;
  Object.assign($("verdict"), { textContent: label, className: `tag ${tone}` });
  const kept = row.status === "rejected" && changed && element("span.faint.aside", `Rejected: ${row.proposed}`);
  $("caption").replaceChildren(...diffNodes(row.diff), kept || "");
  $("accept").firstChild.textContent = changed || !row.original ? "Accept" : "Looks right";
  $("accept").ariaDisabled = String(!(row.status === "rejected" ? row.proposed : row.caption).trim());
}

export function startTyping(row, text = unsaved.get(row.id) ?? row.caption) {
  typingFor = row;
  $("reading").hidden = true;
  $("retyping").hidden = false;
  const box = $("typed");
  box.value = text;
  box.focus();
  box.setSelectionRange(text.length, text.length);
}

export function stopTyping({ keep }) {
  if (!typingFor) return;
  if (keep) unsaved.set(typingFor.id, $("typed").value);
  else unsaved.delete(typingFor.id);
  typingFor = null;
  if ($("retyping").contains(document.activeElement)) $("main").focus({ preventScroll: true });
  $("reading").hidden = false;
  $("retyping").hidden = true;
}
