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

let beforePhraseBox = null;
let savingPhrase = null;

/** A phrase that is being typed is finished first. */
export const afterPhrase = (action) => () => {
  if ($("phrase-box")) savePhrase();
  return savingPhrase ? savingPhrase.then(action) : action();
};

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

/** The typed text stays as a draft, unless it is to be discarded. */
export function leaveTyped({ discard }) {
  if (!stage.view || isBusy()) return;
  if (discard) drafts.change(stage.view.row.id, { text: undefined });
  typing.stop();
  $("main").focus({ preventScroll: true });
  present(stage.view, { chosen: true });
}

/** Make a choice at the phrase in hand. */
export function choose(action) {
  const index = phrases.inHand;
  if (!phrases.hasAny()) return;
  const finding = stage.view.row.findings[index];
  const fix = phrases.fixOf(finding);
  if (action === "delete" && fix?.[1] === "") return choose("take");
  if (action === "delete" && !phrases.canDelete(finding)) return tell("There is no phrase to delete here. Retype the caption, or reject it.");
  if (action === "take" && !fix) return tell("This phrase has no fix. Delete it, change it, or say that it is true.");
  rechoose((choice, place) => (place === index ? { span: choice.span, action } : choice), index);
}

export function takeAll() {
  if (phrases.hasAny()) rechoose((choice, index) => (choice.action === "leave" && !stage.view.row.findings[index].offer ? { span: choice.span, action: "take" } : choice));
}

export function changePhrase() {
  if (!phrases.hasAny() || typing.isInUse()) return;
  const { row, choices } = stage.view;
  const index = phrases.inHand;
  const { span, action, text } = choices[index];
  const finding = row.findings[index];
  const words = action === "retype" ? text : typing.parts((action === "take" && finding.new) || finding.old)[1];
  const { choices: before, phrase } = drafts.read(row.id);
  beforePhraseBox = before;
  typing.startPhrase(index, phrase?.index === index ? phrase.text : words, {
    onInput: (typed) => drafts.change(row.id, { choices: choices.with(index, { span, action: typed.trim() ? "retype" : "delete", text: typed }) }),
    onLeave: savePhrase,
  });
  if (phrase?.index === index) $("phrase-box").oninput();
}

export function savePhrase() {
  const { row, choices } = stage.view;
  const index = phrases.inHand;
  typing.stopPhrase();
  drafts.change(row.id, { phrase: undefined });
  savingPhrase = inTurn(() => stage.view?.row.id === row.id && showChoices(drafts.read(row.id).choices ?? choices, index)).then(() => (savingPhrase = null));
}

export function cancelPhrase() {
  const { id } = stage.view.row;
  const typed = JSON.stringify(drafts.read(id).choices) !== JSON.stringify(beforePhraseBox) && $("phrase-box").value;
  typing.stopPhrase();
  drafts.change(id, { choices: beforePhraseBox, phrase: typed ? { index: phrases.inHand, text: typed } : undefined });
  if (typed) tell("The phrase was not changed. Change brings back what you typed.");
  present(stage.view, { chosen: true });
}

export async function undo() {
  const changed = await post("decisions/undo");
  const [row] = changed.rows;
  const now = row.status === "open" ? "is open again" : `is back to ${row.status}`;
  const was = { open: changed.replaced[0].caption ? "taking the fixes of" : "reopening", accepted: "accepting", retyped: "retyping", rejected: "rejecting" }[changed.replaced[0].status];
  if (changed.count === 1) await keepWork(row, changed.replaced[0]);
  await showChanged(changed, changed.count > 1 ? `Undone: ${count(changed.count, "caption")} are as they were.` : `Undone: ${was} ${row.file_name}. It ${now}.`);
}

export async function redo() {
  const changed = await post("decisions/redo");
  const [row] = changed.rows;
  if (drafts.read(row.id).text === row.caption) drafts.change(row.id, { text: undefined });
  if (row.status !== "open") drafts.change(row.id, { choices: undefined });
  await showChanged(changed, `Redone: ${changed.count > 1 || row.taken.length ? `the change to ${count(changed.count, "caption")}` : `${row.file_name} ${pastTense(row.status)}`}.`);
}

/** The view on stage, unless it is about to go or has only just come. */
function seenView() {
  if (!stage.view || typing.isInUse()) return null;
  if (!isBusy() && stage.isSettled()) return stage.view;
  tell("That was not saved: it came before this caption could be seen.");
  return null;
}

function rechoose(change, index) {
  const { id } = stage.view.row;
  if (!typing.isInUse()) inTurn(() => stage.view?.row.id === id && phrases.hasAny() && showChoices(stage.view.choices.map(change), index));
}

/** If the choice at `index` has no clean result, the caption is opened for typing with that phrase selected. */
async function showChoices(choices, index) {
  const view = await viewOf(stage.view.row.id, choices, false);
  drafts.change(view.row.id, { choices: view.choices });
  present(view, { chosen: true });
  if (!view.refused.includes(index)) return;
  tell("That cannot be done without breaking the sentence or another of your choices. Type the caption as it should read.");
  const place = view.diff.findIndex((piece) => piece.finding === index);
  const lengthOf = (pieces) => pieces.reduce((sum, { kind, text }) => sum + (kind === "removed" ? 0 : text.length), 0);
  typing.start();
  if (place >= 0 && $("typed").value === view.caption) $("typed").setSelectionRange(lengthOf(view.diff.slice(0, place)), lengthOf(view.diff.slice(0, place + 1)));
}

async function decide({ row, choices }, status, caption) {
  const changed = await post("decisions", { id: row.id, status, caption, choices, replaces: row.state }).catch(async (error) => {
    if (error.status === OUTDATED) await go(row.id);
    throw error;
  });
  const { text } = drafts.read(row.id);
  drafts.discard(row.id);
  if (status === "open") await keepWork(changed.rows[0], changed.replaced[0]);
  else if (text !== caption && !typing.isTyping()) drafts.change(row.id, { text });
  list.update(changed.rows[0]);
  report(changed, `Saved: ${row.file_name} ${pastTense(status)}.`);
  await (status === "open" ? go(row.id) : advance());
}

/** A caption that was taken back becomes a draft, if it is the user's own work. */
async function keepWork(row, { status, caption, choices }) {
  if (status === "open") return;
  if (row.status === "open" && choices.length) drafts.change(row.id, { choices });
  const isKept = status !== "retyped" || caption === (await viewOf(row.id)).caption;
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
