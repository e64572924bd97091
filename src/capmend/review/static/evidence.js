// Why the editor said what it did: the fit, each edit's confidence, what was recalled, and where it looked.

import { get } from "./api.js";
import { $, diffNodes, element, percent } from "./dom.js";

const PAUSE = 200; // milliseconds on a row before the model is asked about it
const MOST_WORDS = 16;
let wanted = null;
let timer;
let asking = Promise.resolve();
let answer = null;
let lit = -1;

export const ownCaption = () => answer?.caption;

export function showFindings(row) {
  const parts = [element("h3", "Fit of the original")];
  if (!row.original) parts.push(element("p.faint", "This photo had no caption."));
  else if (row.fit !== null) parts.push(gauge(row.fit, ""));
  else parts.push(element("p.faint", row.problem ? `Not checked: ${row.problem}.` : "Not checked yet."));
  if (row.flagged) {
    parts.push(element("p", "This caption seems to be about another photo."));
  } else if (row.confidence !== null) {
    parts.push(element("h3", row.edits.length > 1 ? "Proposed edits" : "Proposed edit"), element("ul", ...row.edits.map(editItem)));
  }
  $("findings").replaceChildren(...parts);
}

/** Ask the model about a row, one request at a time. `onAnswer` is called if the row is still shown. */
export function showRecall(row, onAnswer) {
  clearTimeout(timer);
  light(-1);
  answer = null;
  const mine = (wanted = Symbol());
  $("recall").replaceChildren(...(row ? [element("p.faint", "Looking at the photo…")] : []));
  const ask = async () => {
    if (wanted !== mine) return;
    const result = await get(`rows/${row.id}/evidence`).catch((error) => error);
    if (wanted !== mine) return;
    if (result instanceof Error) {
      $("recall").replaceChildren(element("p.faint", result.message));
    } else {
      answer = result;
      $("recall").replaceChildren(...recalled(row), ...own());
      onAnswer();
    }
  };
  if (row) timer = setTimeout(() => (asking = asking.then(ask)), PAUSE);
}

export function lightNextWord() {
  light(lit + 1 < (trace()?.words.length ?? 0) ? lit + 1 : -1);
}

function gauge(share, suffix) {
  const bar = Object.assign(element("progress"), { value: share, ariaHidden: "true" });
  return element("div.gauge", bar, element("b", percent(share) + suffix));
}

function editItem(edit) {
  const pieces = [{ kind: "removed", text: edit.old.trim() }, { kind: "added", text: edit.new.trim() }];
  const shown = pieces.filter((piece) => piece.text);
  return element("li", shown.length ? element("p", ...diffNodes(shown)) : "Spacing", gauge(edit.confidence, " sure"));
}

function recalled(row) {
  const entries = answer.explanation?.recalled ?? [];
  if (!entries.length) return [];
  const counts = new Map();
  for (const word of entries.flatMap((entry) => [...new Set(entry.words)])) counts.set(word, (counts.get(word) ?? 0) + 1);
  const wordsOf = (kind) =>
    row.diff.filter((piece) => piece.kind === kind).flatMap((piece) => piece.text.toLowerCase().match(/[\p{L}\p{N}-]+/gu) ?? []);
  const [added, removed] = [wordsOf("added"), wordsOf("removed")];
  const tone = (word) => (added.includes(word) === removed.includes(word) ? "plain" : added.includes(word) ? "good" : "bad");
  const chips = [...counts]
    .sort((a, b) => b[1] - a[1])
    .filter(([word], rank) => rank < MOST_WORDS || tone(word) !== "plain")
    .map(([word, times]) => element(`li.tag.${tone(word)}`, word, element("small", element("span.unseen", " in "), `${times}`)));
  const taught = entries.filter((entry) => entry.captions.length).slice(0, 3);
  return [
    element("h3", `Words from ${entries.length} similar photos`),
    element("ul.words", ...chips),
    ...(taught.length ? [element("h3", "Recalled captions"), element("ul", ...taught.map((entry) => element("li", entry.captions[0])))] : []),
  ];
}

/** The last decoder whose words are the caption's, but for punctuation, case and a/an. */
function trace() {
  const letters = (text) => text.toLowerCase().replace(/\ban\b/g, "a").replace(/[^\p{L}\p{N}]/gu, "");
  const { editor, captioner } = answer?.explanation ?? {};
  return [editor, captioner].find((one) => one?.attention && letters(one.words.join(" ")) === letters(answer.caption));
}

function own() {
  const written = answer.caption.split(" ");
  const words = trace()?.words.flatMap((word, index, all) => {
    const node = element("span.word", all.length === written.length ? written[index] : word);
    node.onpointerenter = () => light(index);
    return [node, " "];
  });
  const sentence = element("p.caption", ...(words ?? [answer.caption]));
  sentence.onpointerleave = () => light(-1);
  const use = element("button", "Start from this");
  use.dataset.action = "adopt";
  const hint = words ? [element("p.faint", "Point at a word, or press W, to see where it looked.")] : [];
  return [element("h3", "The model's own caption"), sentence, ...hint, use];
}

/** Darken the photo but for where the model looked as it wrote one word. */
function light(index) {
  lit = index;
  document.querySelectorAll(".word").forEach((node, place) => node.classList.toggle("lit", place === index));
  const canvas = $("attention");
  canvas.classList.toggle("shown", index >= 0);
  if (index < 0) return;

  const weights = trace().attention[index];
  const side = Math.round(Math.sqrt(weights.length));
  const most = Math.max(...weights) || 1;
  const shade = new ImageData(side, side);
  weights.forEach((weight, cell) => (shade.data[4 * cell + 3] = 205 * (1 - (weight / most) ** 0.7)));
  const grid = new OffscreenCanvas(side, side);
  grid.getContext("2d").putImageData(shade, 0, 0);
  Object.assign(canvas, { width: $("photo").naturalWidth, height: $("photo").naturalHeight });
  Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(grid, 0, 0, canvas.width, canvas.height);
}
