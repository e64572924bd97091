// What the model makes of the photo alone: what it recalls, its own caption, and where it looked.

import { get, UNREACHABLE } from "./api.js";
import { $, actionButton, count, element } from "./dom.js";

const PAUSE = 200; // milliseconds on a row before the model is asked about it
const MOST_WORDS = 16;
const MOST_COMPARED = 4; // words of an edit; a longer one is no matter of single words
let wanted = null;
let timer;
let asking = Promise.resolve();
let answer = null;
let lit = -1;

export const modelsCaption = () => answer?.caption;

/** A sentence on how often similar photos are captioned with an edit's old words, and with its new ones. */
export function similarPhotosOn(finding) {
  const entries = answer?.explanation?.recalled ?? [];
  const [old, fresh] = [finding.old, finding.new ?? ""].map((text) => text.toLowerCase().match(/[\p{L}\p{N}-]+/gu) ?? []);
  const differing = [...old, ...fresh].filter((word) => old.includes(word) !== fresh.includes(word) && !/^(an?|the)$/.test(word));
  if (!entries.length || !differing.length || differing.length > MOST_COMPARED) return null;
  const uses = differing.map((word) => `“${word}” for ${entries.filter((entry) => entry.words.includes(word)).length}`);
  return `Of ${count(entries.length, "similar photo")}, the captions have ${new Intl.ListFormat("en").format(uses)}.`;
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
      $("recall").replaceChildren(element("p.faint", result.status === UNREACHABLE ? "" : result.message));
    } else {
      answer = result;
      $("recall").replaceChildren(...captioned(), ...recalled());
      onAnswer();
    }
  };
  if (row) timer = setTimeout(() => (asking = asking.then(ask)), PAUSE);
}

export function lightNextWord() {
  light(lit + 1 < (trace()?.words.length ?? 0) ? lit + 1 : -1);
}

function recalled() {
  const entries = answer.explanation?.recalled ?? [];
  if (!entries.length) return [];
  const counts = new Map();
  for (const word of entries.flatMap((entry) => [...new Set(entry.words)])) counts.set(word, (counts.get(word) ?? 0) + 1);
  const chips = [...counts]
    .sort((a, b) => b[1] - a[1])
    .slice(0, MOST_WORDS)
    .map(([word, times]) => element("li.tag", word, element("small", element("span.unseen", " in "), `${times}`)));
  const taught = entries.filter((entry) => entry.captions.length).slice(0, 3);
  const explained = element("p.faint", `Each number says how many of the ${entries.length} have that word in their captions.`);
  return [
    ...(taught.length ? [element("h3", "Your captions of similar photos"), element("ul", ...taught.map((entry) => element("li", entry.captions[0])))] : []),
    element("details", element("summary", "Words from similar photos"), element("ul.words", ...chips), explained),
  ];
}

/** The last decoder whose words are the caption's, but for punctuation, case and a/an. */
function trace() {
  const letters = (text) => text.toLowerCase().replace(/\ban\b/g, "a").replace(/[^\p{L}\p{N}]/gu, "");
  const { editor, captioner, grid } = answer?.explanation ?? {};
  return [editor, captioner].find((one) => grid && one?.attention && letters(one.words.join(" ")) === letters(answer.caption));
}

function captioned() {
  const written = answer.caption.split(" ");
  const words = trace()?.words.flatMap((word, index, all) => {
    const node = element("span.word", all.length === written.length ? written[index] : word);
    node.onpointerenter = () => light(index);
    return [node, " "];
  });
  const sentence = element("p.caption", ...(words ?? [answer.caption]));
  sentence.onpointerleave = () => light(-1);
  const use = actionButton("Start from this", "fromModel", "O");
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
  const [rows, columns] = answer.explanation.grid;
  const most = Math.max(...weights) || 1;
  const shade = new ImageData(columns, rows);
  weights.forEach((weight, cell) => (shade.data[4 * cell + 3] = 205 * (1 - (weight / most) ** 0.7)));
  const grid = new OffscreenCanvas(columns, rows);
  grid.getContext("2d").putImageData(shade, 0, 0);
  Object.assign(canvas, { width: $("photo").naturalWidth, height: $("photo").naturalHeight });
  Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(grid, 0, 0, canvas.width, canvas.height);
}
