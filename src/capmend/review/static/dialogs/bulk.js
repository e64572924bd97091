// Deciding many captions together: those that the dialog counted, and no others.

import { post } from "../api.js";
import { $, count, tell } from "../dom.js";
import * as drafts from "../drafts.js";
import { reload } from "../moving.js";
import { queue } from "../queue.js";
import { summary } from "../summary.js";
import { inTurn } from "../turns.js";
import { formOf, latestOnly, say, showChanges } from "./common.js";

/** `asked` gives the dialog's part of the request, and `outcome` is what then happens to a caption. */
function together(name, route, asked, outcome) {
  const form = formOf(name);
  const ask = latestOnly(form);
  let counted = null;

  function preview() {
    offer(null, []);
    const { search, kind, status } = queue.filter;
    const request = { ...asked(), search, kind, status, without: drafts.rowIds() };
    ask(async () => form.checkValidity() && post(route, { ...request, dry_run: true }), (found) => {
      if (!found) return say(form, ["Give a number from 0 to 100."]);
      const among = [search.trim() && ` that have “${search.trim()}”`, kind !== "all" && " of the kind in the list"].filter(Boolean).join(" and are");
      say(form, [
        `${found.count ? count(found.count, "caption") : "No caption"} would be ${outcome}${among && `, among those${among}`}.`,
        found.still_open && ` Of those, ${found.still_open} would stay open, with more to check or decide.`,
        !["open", "all"].includes(status) && ` The list shows only captions that you have ${status}.`,
        summary.checking.running && " The check is still running; what it finds from now on stays open.",
      ]);
      offer(found.count ? { request: { ...request, as_of: found.as_of }, count: found.count } : null, found.changes);
    });
  }

  function offer(what, changes) {
    counted = what;
    form.querySelector(".primary").ariaDisabled = String(!what);
    showChanges(form, changes, what?.count ?? 0);
  }

  form.addEventListener("open", () => (say(form, []), preview()));
  form.oninput = form.onchange = ({ type, target }) => (type === "change") === target.matches("select") && preview();
  form.onsubmit = () => {
    if (!counted) return;
    const { request, count: promised } = counted;
    counted = null;
    form.closest("dialog").close();
    inTurn(async () => {
      const done = await post(route, request);
      const left = promised > done.count ? ` ${count(promised - done.count, "caption")} had changed since the count, and stayed as they were.` : "";
      tell(`${done.count ? `Saved: ${count(done.count, "caption")} ${outcome}.` : `Nothing was ${outcome}.`}${left}`);
      await reload();
    });
  };
}

const { percent } = formOf("bulk").elements;
percent.onclick = () => percent.select();
formOf("bulk").addEventListener("open", () => percent.select());
together("bulk", "decisions/accept-above", () => ({ confidence: percent.value / 100 }), "accepted");

const { fixes } = formOf("fixes").elements;
fixes.append(...[...$("filter").querySelectorAll("optgroup")].map((group) => Object.assign(group.cloneNode(true), { id: "" })));
formOf("fixes").addEventListener("open", () => [...fixes.options].some(({ value }) => value === queue.filter.kind) && (fixes.value = queue.filter.kind));
together("fixes", "decisions/take-fixes", () => ({ fixes: fixes.value }), "fixed");
