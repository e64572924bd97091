// The row being decided: its photo, its caption, and whether there has been a chance to see them.

import { imageUrl } from "./api.js";
import { $, actionButton, count, describe, diffNodes, element, pieceNode, setText, standing } from "./dom.js";
import * as drafts from "./drafts.js";

const GLANCE = 300; // milliseconds: longer than a key's bounce or a double tap, and shorter than any reading
const LONG = 160; // characters, past which a caption is set smaller
const photo = $("photo");
let shownAt = 0;
let changesSeen = 0; // counted from the caption's start; Infinity once all have been on screen

/** What is on show, as the server gave it: `{ row, choices, caption, diff }`, or null. */
export let view = null;

export const isSettled = () => performance.now() - shownAt >= GLANCE && photo.complete;

export function clear() {
  view = null;
  $("stage").hidden = true;
}

/** `chosen` says that the user's own choice led to this view, so that what has changed is no surprise. */
export function show(fresh, { chosen = false } = {}) {
  const before = view;
  view = fresh;
  $("stage").hidden = false;
  if (before?.row.id !== fresh.row.id) showPhoto();
  const surprises = !chosen && (before?.row.id !== fresh.row.id || before.caption !== fresh.caption || before.row.state !== fresh.row.state);
  if (surprises || changesSeen < Infinity) changesSeen = 0;
  if (surprises) {
    shownAt = performance.now();
    setTimeout(showButtons, GLANCE + 5);
  }
  showCaption();
  showNotes();
  showButtons();
  look();
  if (document.activeElement !== $("queue")) setText("spoken", describe(fresh.row, fresh.diff));
}

export function preload(row) {
  if (row) new Image().src = imageUrl(row, "large");
}

/** On a narrow screen the list and the buttons are far below the photo. */
export function bringIntoView() {
  $("text").scrollTop = 0;
  if ($("stage").getBoundingClientRect().top < Math.max(0, $("main").getBoundingClientRect().top)) $("stage").scrollIntoView();
  look();
}

/** Scroll to the first change that has not been on screen. False if there is none. */
export function revealUnseen() {
  look();
  const node = changes()[changesSeen];
  node?.lastChild.scrollIntoView({ block: "center" });
  return Boolean(node);
}

export function showCaption() {
  const { row, diff, choices } = view;
  const [label, tone] = standing(row);
  $("file-name").textContent = $("file-name").title = row.file_name;
  Object.assign($("verdict"), { textContent: label, className: `tag ${tone}` });
  const nodes = diff.map((piece) => {
    const node = pieceNode(piece);
    if (piece.finding === null) return node;
    node.dataset.finding = piece.finding;
    if (piece.kind === "same" && choices[piece.finding].action !== "leave") {
      node.className = choices[piece.finding].action === "keep" ? "kept" : "around";
      node.replaceChildren(piece.text);
    }
    return node;
  });
  row.findings.forEach(({ offer }, index) => {
    const last = offer && choices[index].action === "leave" && nodes.findLast((node) => node.dataset?.finding === String(index));
    if (last) last.dataset.offer = offer.new.trim() ? `→ ${offer.new.trim()}` : "→ cut";
  });
  $("caption").replaceChildren(...(nodes.length ? nodes : diffNodes([])));
  $("text").classList.toggle("long", Math.max(row.original.length, view.caption.length) > LONG);
}

export function showNotes() {
  const { row, choices, caption } = view;
  const offered = choices.filter((choice, index) => choice.action === "leave" && row.findings[index].new !== null).length;
  const { text } = drafts.read(row.id);
  const notes = [
    offered && ["The check came after you saw this caption, so its edits are not made.", actionButton(`Take ${count(offered, "edit")}`, "takeAll", "G")],
    text?.trim() && text !== caption && [element("span.quoted", `Typed, not saved: ${text}`), actionButton("Go on", "retype", "E"), actionButton("Discard", "discard")],
  ];
  $("stage-notes").replaceChildren(...notes.filter(Boolean).map(([words, ...buttons]) => element("p", element("span", words), ...buttons)));
}

function showButtons() {
  if (!view) return;
  const { row, caption } = view;
  const isOpen = row.status === "open";
  const unmarked = isOpen && caption && !row.findings.length;
  $("accept").firstChild.textContent = row.status === "rejected" ? "Accept the original" : unmarked ? "Looks right" : "Accept";
  $("accept").ariaDisabled = String(!isSettled() || !caption.trim() || !(isOpen || row.status === "rejected"));
  $("reject").ariaDisabled = String(!isSettled() || row.status === "rejected");
  $("reopen").hidden = isOpen;
  $("stage").ariaBusy = String(!isSettled());
}

function showPhoto() {
  const { row } = view;
  photo.hidden = false;
  $("no-photo").hidden = true;
  photo.onload = showButtons;
  photo.onerror = () => {
    photo.hidden = true;
    $("no-photo").hidden = false;
    $("no-photo").textContent = `This photo cannot be shown${row.problem ? `: ${row.problem}` : ""}.`;
    showButtons();
  };
  photo.removeAttribute("src"); // or the last photo would stand beside this caption until this one loads
  photo.src = imageUrl(row, "large");
  photo.alt = `The photo ${row.file_name}`;
}

const changes = () => [...$("caption").querySelectorAll("del, ins")];

function look() {
  if (!view || $("caption").hidden || changesSeen === Infinity) return;
  const edge = Math.min(innerHeight, $("text").getBoundingClientRect().bottom, $("status").getBoundingClientRect().top) + 1;
  const below = changes().findIndex((node) => node.getBoundingClientRect().bottom > edge);
  changesSeen = below < 0 ? Infinity : Math.max(changesSeen, below);
}

addEventListener("scroll", look, { capture: true, passive: true });
addEventListener("resize", look);
