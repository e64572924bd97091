// Which row is on stage. Only the user changes that: news from the server never does, nor what A would save.

import { get, GONE, post } from "./api.js";
import { $, tell } from "./dom.js";
import * as drafts from "./drafts.js";
import * as phrases from "./phrases.js";
import * as list from "./queue.js";
import { queue } from "./queue.js";
import { showRecall } from "./recall.js";
import * as stage from "./stage.js";
import { showEmpty, showSummary, summary } from "./summary.js";
import { complain, inTurn, quietSinceNow, serverAnswers } from "./turns.js";
import * as typing from "./typing.js";

const POLL = 1000; // milliseconds
let followed = null; // what the page was last brought up to date for

export const viewOf = (id, choices = drafts.read(id).choices, take = true) => post(`rows/${id}/view`, { choices, take });

/** Start the list afresh, at the row with this id if there is one. */
export async function reload(id) {
  const fresh = await get("summary");
  drafts.belongTo(fresh.decisions_file);
  await list.reload(Object.fromEntries(new FormData($("filter"))));
  showSummary(fresh);
  const [wanted] = id ? await post("rows", { ids: [id] }) : [];
  await go((wanted ?? queue.rows[0])?.id);
}

export async function go(id) {
  const view = id && (await viewOf(id));
  const elsewhere = !id && (await get("rows", { search: queue.filter.search, limit: 0 })).total;
  const focused = document.activeElement;
  typing.stop();
  typing.stopPhrase();
  list.select(view?.row);
  history.replaceState(null, "", `#${new URLSearchParams({ ...queue.filter, ...(id && { row: id }) })}`);
  $("empty").hidden = Boolean(view);
  showRecall(summary.model_folder && view?.row, () => (phrases.show(), follow()));
  if (view) {
    present(view);
    stage.preload(queue.rows[queue.index + 1]);
    if (!focused.closest("#filter")) stage.bringIntoView();
  } else {
    stage.clear();
    showEmpty(elsewhere);
  }
  if (document.activeElement === focused && (!focused.isConnected || focused.closest("[hidden]"))) $("main").focus({ preventScroll: true });
}

export function present(view, options) {
  stage.show(view, options);
  phrases.show();
  list.update(view.row);
}

export async function step(index) {
  if (index >= queue.rows.length) await list.extend();
  if (queue.rows[index]) await go(queue.rows[index].id);
}

/** Go on from a decided row. Among those to review, that is to the next open one, and at the end the skipped ones. */
export async function advance() {
  const reviewing = queue.filter.status === "open";
  const next = () => queue.rows.find((row, index) => index > queue.index && (!reviewing || row.status === "open"));
  while (!next() && queue.more) await list.extend();
  if (next() || !reviewing) await go((next() ?? stage.view.row).id);
  else await reload();
}

/** Follow the background check, other tabs and a restarted server. */
export async function keepFollowing() {
  await follow();
  setTimeout(keepFollowing, POLL);
}

addEventListener("focus", () => summary && follow()); // a hidden tab's timers run slowly

async function follow() {
  const quiet = quietSinceNow();
  try {
    const fresh = await get("summary");
    serverAnswers();
    if (!quiet()) return;
    if (!summary) return await inTurn(reload);
    if (fresh.decisions_file !== summary.decisions_file) return location.reload();
    showSummary(fresh);
    const situation = `${fresh.revision} ${fresh.checking.running} ${list.viewpoint()} ${typing.isInUse()}`;
    if (situation !== followed && (await catchUp(quiet))) followed = situation;
  } catch (error) {
    if (error.status === GONE) await inTurn(reload);
    else complain(error);
  }
}

async function catchUp(quiet) {
  const seen = stage.view;
  const take = !seen?.caption.trim() || seen.row.status !== "open"; // else a new edit is offered, not made
  const [showNews, view] = await Promise.all([list.news(), seen && viewOf(seen.row.id, seen.choices, take)]);
  if (!quiet() || stage.view !== seen) return false;
  showNews();
  showSummary();
  if (!seen) {
    await inTurn(() => go(queue.rows[0]?.id));
  } else if (!typing.isInUse() && JSON.stringify({ ...view, refused: seen.refused }) !== JSON.stringify(seen)) {
    if (view.row.state !== seen.row.state) tell(`${view.row.file_name} has been ${view.row.status === "open" ? "reopened" : view.row.status} elsewhere.`);
    else if (seen.caption && view.caption !== seen.caption) tell("A new check has changed the edits of this caption.");
    present(view);
  }
  return true;
}
