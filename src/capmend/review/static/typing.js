// The boxes in which a whole caption, or one phrase of it, is retyped. Every keystroke goes to the drafts.

import { $, element, tell } from "./dom.js";
import * as drafts from "./drafts.js";
import * as stage from "./stage.js";

const box = $("typed");
const early = $("early");
let typingFor = null;

export const isTyping = () => typingFor !== null;
export const isInUse = () => isTyping() || Boolean($("phrase-box"));

/** Catch what is typed before a box can open, which must be neither lost nor taken for decisions. */
export function catchEarly() {
  early.focus({ preventScroll: true });
}

/** For when no box opened after all. */
export function releaseEarly() {
  if (early.value) tell(`There was no caption to retype. You typed: ${takeEarly()}`);
  if (document.activeElement === early) $("main").focus({ preventScroll: true });
}

/** Open the box on the draft or the caption. `instead` replaces that, in a way that Ctrl+Z takes back. */
export function start(instead) {
  const { row, caption } = stage.view;
  if (typingFor !== row.id) box.value = drafts.read(row.id).text ?? caption;
  showBox(row.id);
  box.focus();
  reveal();
  if (instead !== undefined) {
    box.select();
    document.execCommand("insertText", false, instead);
  }
  box.setSelectionRange(box.value.length, box.value.length);
  if (early.value) document.execCommand("insertText", false, takeEarly());
  sessionStorage.setItem("typing", row.id);
}

export const wasTyping = (id) => sessionStorage.getItem("typing") === id;

/** Hand over the text. Keys that follow are for the next row, and must not land in it. */
export function finish() {
  $("main").focus({ preventScroll: true });
  return box.value;
}

export function stop() {
  if (!isTyping()) return;
  if (document.activeElement.closest("#retyping, #retyping-buttons")) $("main").focus({ preventScroll: true });
  sessionStorage.removeItem("typing");
  showBox(null);
}

/** Put a box in place of one finding's words. `onInput` is given the text as it changes. */
export function startPhrase(index, text, { onInput, onLeave }) {
  const marked = [...$("caption").querySelectorAll(`[data-finding="${index}"]`)];
  const { old } = stage.view.row.findings[index];
  const exact = marked.filter((node) => !node.matches("mark, .around") || [old, `[doubted: ${old}]`].includes(node.textContent));
  const field = Object.assign(element("input"), { id: "phrase-box", value: text, ariaLabel: "New words", autocomplete: "off" });
  const fit = () => (field.size = field.value.length + 2);
  const [before, , after] = parts(old);
  if (exact.length) exact[0].before(before, field, after);
  else (marked.at(-1) ?? $("caption").lastChild).after(" ", field);
  exact.forEach((node) => node.remove());
  field.oninput = () => (fit(), onInput(field.value));
  field.onblur = () => document.hasFocus() && onLeave();
  fit();
  field.focus();
  field.select();
  reveal();
  if (early.value) document.execCommand("insertText", false, takeEarly());
}

/** A phrase's words, between the spaces and commas that stay when it is retyped. */
export const parts = (text) => text.match(/^([\s,;:]*)(.*?)([\s,;:]*)$/s).slice(1);

/** The browser takes a box behind the photo to be on screen. A phone's keyboard makes the screen shorter. */
const reveal = () => ($("phrase-box") ?? (isTyping() ? box : null))?.scrollIntoView({ block: "nearest" });
addEventListener("resize", reveal);

export function stopPhrase() {
  const field = $("phrase-box");
  if (!field) return;
  field.onblur = null;
  field.id = "";
  if (document.activeElement === field) $("main").focus({ preventScroll: true });
}

function showBox(id) {
  typingFor = id;
  $("caption").hidden = $("stage-notes").hidden = $("deciding").hidden = $("findings").inert = isTyping();
  $("retyping").hidden = $("retyping-buttons").hidden = !isTyping();
}

function takeEarly() {
  const text = early.value;
  early.value = "";
  return text;
}

box.oninput = () => drafts.change(typingFor, { text: box.value });
