// Decisions, on a phrase and on a row. What is saved is the caption on stage, and it shows as saved only once it is.

import { OUTDATED, post } from "./api.js";
import { $, count, tell } from "./dom.js";
import * as drafts from "./drafts.js";
import { advance, go, present, reload, viewOf } from "./moving.js";
import * as phrases from "./phrases.js";
import * as list from "./queue.js";
import * as stage from "./stage.js";
import { showSummary } from "./summary.js";
import { inTurn, isBusy } from "./turns.js";
import * as typing from "./typing.js";

const savedChoices = new Map(); // by row, so that undo brings them back
let beforePhraseBox = null;

export function accept() {
  const view = seenView();
  if (!view) return;
  if (!["open", "rejected"].includes(view.row.status)) return tell(`${view.row.file_name} is already ${view.row.status}.`);
  if (!view.caption.trim()) return tell("There is no caption to accept. Retype gives it one.");
  if (stage.revealUnseen()) return tell("Not saved yet: this change was off the screen. Accept again if it is right.");
  const typed = view.choices.some((choice) => choice.action === "retype");
  inTurn(() => decide(view, typed ? "retyped" : "accepted", view.caption));
}

export function reject() {
  const view = seenView();
  if (view?.row.status === "rejected") tell(`${view.row.file_name} is already rejected.`);
  else if (view) inTurn(() => decide(view, "rejected"));
}

export function reopen() {
  const view = seenView();
  if (view && view.row.status !== "open") inTurn(() => decide(view, "open"));
}

export function saveTyped() {
  if (!typing.isTyping() || isBusy()) return;
  const [view, text] = [stage.view, typing.finish()];
  inTurn(() => decide(view, "retyped", text)).then(() => typing.isTyping() && !isBusy() && typing.start());
}

export function discardTyped() {
  if (!stage.view || isBusy()) return;
  drafts.change(stage.view.row.id, { text: undefined });
  typing.stop();
  $("main").focus({ preventScroll: true });
  present(stage.view, { chosen: true });
}

/** Make a choice at the phrase in hand. */
export function choose(action) {
  const index = phrases.inHand;
  if (!phrases.hasAny()) return;
  const repair = stage.view.row.findings[index].new;
  if (action === "delete" && repair === "") return choose("take");
  if (action === "take" && repair === null) return tell("This phrase has no proposed edit. Delete it, change it, or say that it is true.");
  rechoose((choice, place) => (place === index ? { span: choice.span, action } : choice));
}

export function takeAll() {
  if (phrases.hasAny()) rechoose((choice) => (choice.action === "leave" ? { span: choice.span, action: "take" } : choice));
}

export function changePhrase() {
  if (!phrases.hasAny() || typing.isInUse()) return;
  const { row, choices } = stage.view;
  const index = phrases.inHand;
  const { span, action, text } = choices[index];
  const words = action === "retype" ? text : (action === "take" && row.findings[index].new?.trim()) || row.findings[index].old.trim();
  beforePhraseBox = drafts.read(row.id).choices;
  typing.startPhrase(index, words, {
    onInput: (typed) => drafts.change(row.id, { choices: choices.with(index, { span, action: typed.trim() ? "retype" : "delete", text: typed }) }),
    onLeave: savePhrase,
  });
}

export function savePhrase() {
  const { row, choices } = stage.view;
  typing.stopPhrase();
  inTurn(async () => stage.view?.row.id === row.id && present(await viewOf(row.id, drafts.read(row.id).choices ?? choices, false), { chosen: true }));
}

export function cancelPhrase() {
  typing.stopPhrase();
  drafts.change(stage.view.row.id, { choices: beforePhraseBox });
  present(stage.view, { chosen: true });
}

export async function undo() {
  const changed = await post("decisions/undo");
  const [row] = changed.rows;
  const now = row.status === "open" ? "is open again" : `is back to ${row.status}`;
  const was = { open: "reopening", accepted: "accepting", retyped: "retyping", rejected: "rejecting" }[changed.replaced[0].status];
  if (changed.count === 1) keepWork(row, changed.replaced[0]);
  await showChanged(changed, changed.count > 1 ? `Undone: ${count(changed.count, "caption")} accepted together are open again.` : `Undone: ${was} ${row.file_name}. It ${now}.`);
}

export async function redo() {
  const changed = await post("decisions/redo");
  const [row] = changed.rows;
  if (drafts.read(row.id).text === row.caption) drafts.change(row.id, { text: undefined });
  await showChanged(changed, `Redone: ${changed.count > 1 ? count(changed.count, "caption") : row.file_name} ${pastTense(row.status)}.`);
}

/** The view on stage, unless it is about to go or has only just come. */
function seenView() {
  if (!stage.view || typing.isInUse()) return null;
  if (!isBusy() && stage.isSettled()) return stage.view;
  tell("That was not saved: it came before this caption could be seen.");
  return null;
}

function rechoose(change) {
  const { id } = stage.view.row;
  if (typing.isInUse()) return;
  inTurn(async () => {
    if (stage.view?.row.id !== id || !phrases.hasAny()) return;
    const view = await viewOf(id, stage.view.choices.map(change), false);
    drafts.change(id, { choices: view.choices });
    present(view, { chosen: true });
  });
}

async function decide({ row, choices }, status, caption) {
  const changed = await post("decisions", { id: row.id, status, caption, choices, replaces: row.state }).catch(async (error) => {
    if (error.status === OUTDATED) await go(row.id);
    throw error;
  });
  const { text, choices: chosen } = drafts.read(row.id);
  savedChoices.set(row.id, { choices: chosen, caption: typing.isTyping() ? null : caption });
  drafts.discard(row.id);
  if (status === "open") keepWork(changed.rows[0], changed.replaced[0]);
  else if (text !== caption && !typing.isTyping()) drafts.change(row.id, { text });
  list.update(changed.rows[0]);
  report(changed, `Saved: ${row.file_name} ${pastTense(status)}.`);
  await (status === "open" ? go(row.id) : advance());
}

/** A caption that was taken back becomes a draft, if it is the user's own work. */
function keepWork(row, { caption }) {
  const saved = savedChoices.get(row.id);
  if (row.status === "open" && saved?.choices) drafts.change(row.id, { choices: saved.choices });
  const isKept = [null, row.caption, row.original].includes(caption) || (row.status === "open" && saved?.choices && saved.caption === caption);
  if (!isKept && !drafts.read(row.id).text) drafts.change(row.id, { text: caption });
}

async function showChanged(changed, message) {
  report(changed, message);
  await (changed.count > 1 ? reload() : go(changed.rows[0].id));
}

function report({ summary, untaught, warning }, message) {
  showSummary(summary);
  tell([message, untaught && `${count(untaught, "caption")} taken out of the memory.`, warning].filter(Boolean).join(" "));
}

const pastTense = (status) => (status === "open" ? "reopened" : status);
