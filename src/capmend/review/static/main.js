// What each action does. Nothing is shown as decided until the server has it on disk.

import { get, post } from "./api.js";
import * as dialogs from "./dialogs.js";
import { $, complain, confirm, count, describe, number } from "./dom.js";
import { lightNextWord, ownCaption, showFindings, showRecall } from "./evidence.js";
import { listenForKeys } from "./keys.js";
import * as list from "./queue.js";
import { current, queue } from "./queue.js";
import * as stage from "./stage.js";

const POLL = 2000;
const form = $("filter");
let summary;
let untouched = true; // nothing has been done in this list yet
let sortedAt; // how far the background check was when the list was last put in order
let pending = Promise.resolve();
let aboutToType = false; // letters typed before the box opens must not be taken for decisions
let pollTimer;

/** Run work in the order asked for, so that quick keys each meet the row that the last one led to. */
function inTurn(work) {
  pending = pending.then(work).catch((error) => complain(error.message));
}

/** Work that the user asked for. When it succeeds, the last error is old news. */
const attempt = (work) => inTurn(async () => (await work(), complain("")));

const onRow = (work) => () => attempt(() => current() && work(current()));
const withModel = (name) => () => summary?.model_folder && dialogs.open(name);

const actions = {
  accept: onRow((row) => decide(row, "accepted", row.status === "rejected" ? row.proposed : row.caption)),
  reject: onRow((row) => decide(row, "rejected")),
  retype: onRow((row) => stage.startTyping(row)),
  adopt: onRow((row) => ownCaption() && stage.startTyping(row, ownCaption())),
  save: () => {
    const box = $("typed");
    box.readOnly = true; // a key meant for the next row must not land in this one's text
    onRow((row) => stage.isTyping() && decide(row, "retyped", box.value))();
    pending.then(() => (box.readOnly = false));
  },
  cancel: () => stage.stopTyping({ keep: false }),
  undo: () => attempt(undo),
  next: () => attempt(() => step(queue.index + 1)),
  previous: () => attempt(() => step(current() ? queue.index - 1 : queue.rows.length - 1)),
  first: () => attempt(() => step(0)),
  last: () => attempt(() => step(queue.rows.length - 1)),
  look: lightNextWord,
  search: () => ($("search").focus(), $("search").select()),
  results: () => $("queue").focus(),
  all: () => (setFilter({ search: "", status: "all", kind: "all" }), attempt(reload)),
  bulk: () => dialogs.open("bulk"),
  export: () => dialogs.open("export"),
  help: () => dialogs.open("help"),
  memory: withModel("memory"),
  photo: withModel("photo"),
};

function perform(name) {
  if (aboutToType) return;
  untouched = false;
  actions[name]();
  if (name === "retype" || name === "adopt") {
    aboutToType = true;
    pending.then(() => (aboutToType = false));
  }
}

async function decide(row, status, caption) {
  const changed = await post("decisions", { id: row.id, status, caption });
  stage.stopTyping({ keep: false });
  list.update(changed.rows[0]);
  confirm(`Saved: ${row.file_name} ${status}.`);
  summary = changed.summary;
  await advance();
  showSummary();
}

/** Go on to the next row. Among those to review, that is the next open one, and at the end the skipped ones. */
async function advance() {
  const reviewing = form.elements.status.value === "open";
  const next = () => queue.rows.findIndex((row, index) => index > queue.index && (!reviewing || row.status === "open"));
  while (next() < 0 && queue.more) await list.extend();
  if (next() >= 0) show(next());
  else if (reviewing) await reload();
  else show(queue.index);
}

async function step(index) {
  if (index >= queue.rows.length) await list.extend();
  if (queue.rows[index]) show(index);
}

async function undo() {
  const changed = await post("decisions/undo");
  const [row] = changed.rows;
  summary = changed.summary;
  confirm(`Undone: ${changed.count > 1 ? count(changed.count, "decision") : row.file_name}.`);
  if (changed.count > 1) return reload();
  if (list.update(row) < 0) list.insertFirst(row);
  show(list.update(row));
  showSummary();
}

async function acceptAbove(confidence) {
  const changed = await post("decisions/accept-above", { confidence });
  confirm(`Saved: ${count(changed.count, "caption")} accepted.`);
  await reload();
}

async function reload() {
  const filter = Object.fromEntries(new FormData(form));
  history.replaceState(null, "", `#${new URLSearchParams(filter)}`);
  summary = await get("summary");
  await list.reload(filter);
  sortedAt = progressOf(summary);
  show(queue.rows.length ? 0 : -1);
  showSummary();
}

function show(index) {
  stage.stopTyping({ keep: true });
  const focused = document.activeElement;
  list.select(index);
  const row = current();
  $("stage").hidden = $("evidence").hidden = !row;
  $("finished").hidden = Boolean(row);
  showRecall(summary.model_folder && row, () => inTurn(() => refreshIfChecked(row)));
  if (row) {
    stage.showPhoto(row, queue.rows[index + 1]);
    showRow(row);
  } else {
    showFinished();
  }
  if (!focused.isConnected || focused.closest("[hidden]")) $("main").focus({ preventScroll: true });
}

function showRow(row) {
  stage.showCaption(row);
  showFindings(row);
  if (document.activeElement !== $("queue")) $("spoken").textContent = describe(row);
}

/** Asking for a row's evidence also has it checked, if it was due. */
async function refreshIfChecked(row) {
  if (row.checked && !summary.checking.total) return;
  const fresh = await get(`rows/${row.id}`);
  if (JSON.stringify(fresh) !== JSON.stringify(row) && list.update(fresh) === queue.index) showRow(fresh);
}

function showFinished() {
  const { open, accepted, retyped, rejected } = summary.counts;
  const done = !open && form.elements.status.value === "open";
  $("finished").firstElementChild.hidden = !done;
  $("spoken").textContent = $("finished-title").textContent = done ? "Every caption is reviewed" : "No caption matches";
  $("finished-text").textContent =
    `${number(accepted)} accepted, ${number(retyped)} retyped, ${number(rejected)} rejected` + (open ? `, ${number(open)} to review.` : ".");
}

function showSummary() {
  const { counts, checking, detached } = summary;
  const total = Object.values(counts).reduce((sum, one) => sum + one);
  document.title = `${summary.name} · capmend review`;
  $("name").textContent = summary.name;
  $("progress").value = 1 - counts.open / total;
  $("progress-text").textContent = `${number(total - counts.open)} of ${number(total)} reviewed`;
  for (const button of document.querySelectorAll('[data-action="undo"]')) button.ariaDisabled = String(!summary.can_undo);
  for (const button of document.querySelectorAll("[data-needs-model]")) button.hidden = !summary.model_folder;
  const { search, kind, status } = form.elements;
  const narrowed = search.value.trim() || kind.value !== "all";
  const inStatus = counts[status.value] ?? total;
  $("notes").textContent = [
    narrowed ? `${count(queue.total, "caption")} found` : `${number(inStatus)} ${status.value === "all" ? "in all" : status.selectedOptions[0].text.toLowerCase()}`,
    checking.running && `Checking: ${number(checking.done)} of ${number(checking.total)}. The worst move up as they are found.`,
    checking.problem && `Checking has stopped: ${checking.problem}`,
    detached && `${count(detached, "saved decision")} no longer ${detached > 1 ? "match captions" : "matches a caption"} here.`,
  ].filter(Boolean).join("\n");
  dialogs.showSummary(summary);
  if (checking.running || sortedAt !== progressOf(summary)) pollTimer ??= setTimeout(poll, POLL);
}

const progressOf = ({ checking }) => `${checking.running} ${checking.done}`;

/** Follow the background check. The current row stays, and a list that is being browsed is left alone. */
async function poll() {
  pollTimer = null;
  const before = pending;
  await before;
  try {
    const [fresh, page] = [await get("summary"), await list.firstPage()];
    if (pending === before) { // or else the user has acted since, and these may be out of date
      summary = fresh;
      const browsing = $("queue").matches(":hover") && $("queue").scrollTop > 0;
      if (!current() || (untouched && !summary.checking.running)) return inTurn(reload);
      if (!browsing) {
        list.resort(page);
        sortedAt = progressOf(summary);
      }
    }
    showSummary();
  } catch (error) {
    complain(error.message);
  }
}

function setFilter(values) {
  for (const field of form.elements) {
    if (!(field.name in values)) continue;
    field.value = values[field.name];
    if (field.selectedIndex < 0) field.selectedIndex = 0;
  }
}

let searchTimer;
form.oninput = ({ target }) => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(applyFilter, target === $("search") ? 180 : 0);
};
form.onsubmit = (event) => {
  event.preventDefault();
  applyFilter();
  actions.results();
};

function applyFilter() {
  clearTimeout(searchTimer);
  attempt(async () => {
    await reload();
    confirm(`${count(queue.total, "caption")} found.`);
  });
}

$("retyping").onsubmit = (event) => {
  event.preventDefault();
  perform("save");
};
$("queue").onclick = ({ target }) => {
  const node = target.closest("li");
  untouched = false;
  if (node) attempt(() => step(list.indexOf(node)));
};
$("queue").onscroll = ({ target }) => {
  const nearEnd = () => target.scrollTop + 2 * target.clientHeight > target.scrollHeight;
  if (queue.more && nearEnd()) inTurn(() => nearEnd() && list.extend());
};
document.onclick = ({ target }) => {
  const button = target.closest("[data-action]");
  if (button && button.ariaDisabled !== "true") perform(button.dataset.action);
};

listenForKeys(perform);
dialogs.setUp({ acceptAbove: (confidence) => attempt(() => acceptAbove(confidence)), taught: () => attempt(reload) });
setFilter(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
attempt(reload);
