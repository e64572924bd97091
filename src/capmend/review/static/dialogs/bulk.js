// Accepting the sure edits together: those that the dialog counted, and no others.

import { post } from "../api.js";
import { $, count, tell } from "../dom.js";
import * as drafts from "../drafts.js";
import { reload } from "../moving.js";
import { queue } from "../queue.js";
import { summary } from "../summary.js";
import { inTurn } from "../turns.js";
import { formOf, latestOnly, say, showChanges } from "./common.js";

const form = formOf("bulk");
const field = form.elements.percent;
const ask = latestOnly(form);
let counted = null;

function preview() {
  offer(null, []);
  const { search, kind } = queue.filter;
  const request = { confidence: field.value / 100, search, kind, without: drafts.rowIds() };
  const valid = field.validity.valid;
  ask(async () => valid && post("decisions/accept-above", { ...request, dry_run: true }), (found) => {
    if (!found) return say(form, ["Give a number from 0 to 100."]);
    const among = [search.trim() && ` that have “${search.trim()}”`, kind !== "all" && " of the kind in the list"].filter(Boolean).join(" and are");
    const running = summary.checking.running ? " The check is still running; what it finds from now on stays open." : "";
    say(form, [`${found.count ? count(found.count, "caption") : "No caption"} would be accepted${among && `, among those${among}`}.${running}`]);
    offer(found.count ? { request: { ...request, as_of: found.as_of }, count: found.count } : null, found.rows);
  });
}

function offer(what, rows) {
  counted = what;
  form.querySelector(".primary").ariaDisabled = String(!what);
  showChanges(form, rows.map((row) => [row.file_name, row.diff]), what?.count ?? 0);
}

form.addEventListener("open", () => {
  say(form, []);
  field.select();
  preview();
});
field.onclick = () => field.select();
form.oninput = preview;
form.onsubmit = () => {
  if (!counted) return;
  const { request, count: promised } = counted;
  counted = null;
  $("bulk-dialog").close();
  inTurn(async () => {
    const done = await post("decisions/accept-above", request);
    const left = promised > done.count ? ` ${count(promised - done.count, "caption")} had changed since the count, and stayed as they were.` : "";
    tell(`${done.count ? `Saved: ${count(done.count, "caption")} accepted.` : "Nothing was accepted."}${left}`);
    await reload();
  });
};
