// The list of rows, loaded a page at a time. A row that is decided stays in it, so that one can look back.

import { get, imageUrl } from "./api.js";
import { $, describe, diffNodes, element, finding, percent } from "./dom.js";

const PAGE = 40;
const list = $("queue");
const options = new Map();
let filter = {};
let cursor = null;

export const queue = { rows: [], index: -1, total: 0, more: false };
export const current = () => queue.rows[queue.index];

export async function reload(newFilter) {
  const page = await get("rows", { ...newFilter, limit: PAGE });
  filter = newFilter;
  cutAfter(-1);
  queue.index = -1;
  list.scrollTop = 0;
  append(page);
}

export async function extend() {
  const before = queue.rows.length;
  while (queue.more && queue.rows.length === before) {
    append(await get("rows", { ...filter, limit: PAGE, after: cursor }));
  }
}

export const firstPage = () => get("rows", { ...filter, limit: PAGE });

/** Put what follows the current row in order again, as checks come in. */
export function resort(page) {
  const known = new Map(options);
  cutAfter(queue.index);
  append(page, known);
  page.rows.filter((row) => row.id !== current()?.id).forEach(update);
}

/** Show a row's new state. Returns its place in the list, or -1. */
export function update(row) {
  const index = queue.rows.findIndex((other) => other.id === row.id);
  if (index >= 0) {
    queue.rows[index] = row;
    fill(options.get(row.id), row);
  }
  return index;
}

export function insertFirst(row) {
  queue.rows.unshift(row);
  if (queue.index >= 0) queue.index += 1;
  list.prepend(option(row));
}

export function select(index) {
  list.querySelector('[aria-selected="true"]')?.setAttribute("aria-selected", "false");
  list.removeAttribute("aria-activedescendant");
  queue.index = index;
  if (!current()) return;
  const node = options.get(current().id);
  node.setAttribute("aria-selected", "true");
  list.setAttribute("aria-activedescendant", node.id);
  const margin = node.offsetHeight; // scrollIntoView would move a narrow page away from the photo
  const lowest = node.offsetTop + 2 * margin - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), node.offsetTop - margin);
}

export const indexOf = (node) => [...list.children].indexOf(node);

function cutAfter(index) {
  for (const row of queue.rows.splice(index + 1)) {
    options.get(row.id).remove();
    options.delete(row.id);
  }
}

function append(page, known) {
  const fresh = page.rows.filter((row) => !options.has(row.id));
  queue.rows.push(...fresh);
  list.append(...fresh.map((row) => option(row, known?.get(row.id))));
  Object.assign(queue, { total: page.total, more: page.more });
  cursor = page.rows.at(-1)?.id;
}

function option(row, node = blankOption(row)) {
  options.set(row.id, node);
  fill(node, row);
  return node;
}

function blankOption(row) {
  const image = Object.assign(element("img"), { alt: "", loading: "lazy", draggable: false, src: imageUrl(row, "small") });
  image.onerror = () => image.remove();
  const node = element("li", element("span.thumb", image), element("span.line"), element("span.facts"));
  return Object.assign(node, { id: `row-${row.id}`, role: "option", ariaSelected: "false" });
}

function fill(node, row) {
  const [label, tone] = finding(row);
  const [, line, facts] = node.children;
  line.dir = "auto";
  line.replaceChildren(...diffNodes(fromFirstChange(row.diff)));
  facts.replaceChildren(element("span", row.fit !== null && `fit ${percent(row.fit)}`), element(`span.tag.${tone}`, label));
  node.classList.toggle("decided", row.status !== "open");
  node.ariaLabel = describe(row);
}

/** Two lines hold little, so a long unchanged opening gives way to the change. */
function fromFirstChange([first, ...rest]) {
  if (!first) return [];
  const isLong = rest.length && first.kind === "same" && first.text.length > 36;
  return [isLong ? { ...first, text: first.text.slice(-30).replace(/^\S*\s/, "… ") } : first, ...rest];
}
