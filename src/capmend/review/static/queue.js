// The list of rows, loaded a page at a time. A row that is decided stays in it, so that one can look back.

import { get, imageUrl, post } from "./api.js";
import { $, abridged, describe, diffNodes, element, percent, standing } from "./dom.js";

const PAGE = 40;
const LARGEST_PAGE = 1000; // the server's limit
const list = $("queue");
const options = new Map();
let cursor = null;
let extending = null;

export const queue = { filter: {}, rows: [], index: -1, total: 0, more: false };
export const placeOf = (id) => queue.rows.findIndex((row) => row.id === id);
export const idOf = (node) => node.dataset.id;

export async function reload(filter) {
  const page = await get("rows", { ...filter, limit: PAGE });
  cutAfter(-1);
  Object.assign(queue, { filter, index: -1 });
  list.scrollTop = 0;
  append(page);
}

export function extend() {
  const more = async () => {
    const before = queue.rows.length;
    while (queue.more && queue.rows.length === before) {
      const [filter, after] = [queue.filter, cursor];
      const page = await get("rows", { ...filter, limit: PAGE, after });
      if (filter === queue.filter && after === cursor) append(page);
    }
  };
  return (extending ??= more().finally(() => (extending = null)));
}

/** Fetch the list as it is now. Returns a function that shows it, and moves nothing that is being looked at. */
export async function news() {
  const limit = Math.min(Math.max(PAGE, queue.rows.length), LARGEST_PAGE);
  const [first, last] = inView();
  const ids = queue.rows.slice(first, last + 1).map((row) => row.id);
  const [page, visible] = await Promise.all([get("rows", { ...queue.filter, limit }), post("rows", { ids })]);
  return () => {
    const [known, top] = [new Map(options), list.scrollTop];
    cutAfter(lastToStay());
    append(page, known);
    [...page.rows, ...visible].forEach(update);
    list.scrollTop = top;
  };
}

/** Changes when the list could be brought more up to date than `news` has left it. */
export const viewpoint = () => `${inView()} ${list.matches(":hover")}`;

export function update(row) {
  const index = placeOf(row.id);
  if (index < 0 || JSON.stringify(queue.rows[index]) === JSON.stringify(row)) return;
  queue.rows[index] = row;
  fill(options.get(row.id), row);
}

/** Make `row` the current one, at the top if the list lacks it. With none, nothing is current. */
export function select(row) {
  list.querySelector('[aria-selected="true"]')?.setAttribute("aria-selected", "false");
  list.removeAttribute("aria-activedescendant");
  if (row && !options.has(row.id)) {
    queue.rows.unshift(row);
    list.prepend(option(row));
  }
  queue.index = placeOf(row?.id);
  if (!row) return;
  update(row);
  const node = options.get(row.id);
  node.setAttribute("aria-selected", "true");
  list.setAttribute("aria-activedescendant", node.id);
  const margin = node.offsetHeight; // scrollIntoView would move a narrow page away from the photo
  const lowest = node.offsetTop + 2 * margin - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), node.offsetTop - margin);
}

function inView() {
  const height = list.firstElementChild?.offsetHeight || Infinity;
  return [list.scrollTop, list.scrollTop + list.clientHeight].map((edge) => Math.floor(edge / height));
}

/** Rows are put in order again only below this one. */
function lastToStay() {
  const [first, last] = inView();
  const browsing = list.matches(":hover") || queue.index < first || queue.index > last;
  const decided = queue.filter.status === "open" ? queue.rows.findLastIndex((row) => row.status !== "open") : -1;
  return Math.max(queue.index, decided, browsing ? last : -1);
}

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
  node.dataset.id = row.id;
  return Object.assign(node, { id: `row-${row.id}`, role: "option", ariaSelected: "false" });
}

function fill(node, row) {
  const [label, tone] = standing(row);
  const [, line, facts] = node.children;
  line.dir = "auto";
  line.replaceChildren(...diffNodes(abridged(row.diff)));
  facts.replaceChildren(element("span", row.doubt !== null && !row.note && row.original && `doubt ${percent(row.doubt)}`), element(`span.tag.${tone}`, label));
  node.classList.toggle("decided", row.status !== "open");
  node.ariaLabel = describe(row);
}
