// How the review stands: the header, the notes under the list, and what is shown when no row is.

import { $, count, number, percent, setText } from "./dom.js";
import { queue } from "./queue.js";

export let summary = null;

export function showSummary(fresh = summary) {
  summary = fresh;
  const { counts, checking, detached, passed_over } = summary;
  const total = Object.values(counts).reduce((sum, one) => sum + one);
  document.title = `${summary.name} · capmend review`;
  $("name").textContent = summary.name;
  $("decisions-file").textContent = summary.decisions_file;
  $("progress").value = 1 - counts.open / total;
  $("progress-text").textContent = `${number(total - counts.open)} of ${number(total)} reviewed`;
  each('[data-action="undo"]', (button) => (button.ariaDisabled = String(!summary.can_undo)));
  each('[data-action="redo"]', (button) => (button.hidden = !summary.can_redo));
  each('[data-action="source"]', (button) => (button.hidden = !summary.can_save_to_source));
  each("[data-needs-model]", (button) => (button.hidden = !summary.model_folder));
  const { status } = queue.filter;
  const inStatus = status === "all" ? `${number(total)} in all` : `${number(counts[status])} ${status === "open" ? "to review" : status}`;
  $("notes").textContent = [
    isNarrowed() ? `${count(queue.total, "caption")} found` : inStatus,
    checking.running && (checking.total ? `Checking: ${number(checking.done)} of ${number(checking.total)}. The worst move up as they are found.` : "Checking…"),
    checking.problem && `Checking has stopped: ${checking.problem}`,
    checking.unopened && `Looking for damaged images: ${number(checking.unopened)} to go.`,
    passed_over.length && `Some of the source could not be read, and is not listed: ${passed_over[0]}${passed_over[1] ? " The terminal names the rest." : ""}`,
    trackRecord(summary.track_record),
    detached && `${count(detached, "saved decision")} no longer ${detached > 1 ? "match captions" : "matches a caption"} here.`,
  ].filter(Boolean).join("\n");
}

/** `elsewhere` is the number of rows that the search finds with no other filter. */
export function showEmpty(elsewhere) {
  const { counts, checking } = summary;
  const { search, status, kind } = queue.filter;
  const finished = !counts.open && status === "open" && !isNarrowed();
  const state = { open: "left to review", all: "" }[status] ?? `that you ${status}`;
  const [title, text] = finished
    ? ["Every caption is reviewed", `${number(counts.accepted)} accepted, ${number(counts.retyped)} retyped, ${number(counts.rejected)} rejected.`]
    : !isNarrowed()
      ? [`No caption is ${status} yet`, `${count(counts.open, "caption")} to review.`]
      : [
          "No caption matches",
          [
            `${["No caption", state, search.trim() && `has “${search.trim()}”`].filter(Boolean).join(" ")}${kind === "all" ? "" : `${search.trim() ? " and" : ""} is of the kind “${$("filter").elements.kind.selectedOptions[0].text}”`}.`,
            search.trim() && elsewhere && `Without the filters, the search finds ${number(elsewhere)}.`,
            kind !== "all" && (checking.running || checking.unopened) && "The check is still running, and may find some.",
          ].filter(Boolean).join(" "),
        ];
  each("[data-when-finished]", (node) => (node.hidden = !finished));
  $("widen").textContent = search.trim() && elsewhere ? "Show those" : "Show all";
  $("widen").dataset.action = search.trim() && elsewhere ? "unfilter" : "all";
  $("empty-title").textContent = title;
  $("empty-text").textContent = text;
  setText("spoken", `${title}. ${text}`);
}

const isNarrowed = () => Boolean(queue.filter.search.trim()) || queue.filter.kind !== "all";
const each = (selector, work) => document.querySelectorAll(selector).forEach(work);

function trackRecord({ judged, right, threshold, default_threshold }) {
  if (!judged) return null;
  const moved = threshold === default_threshold ? "" : ` It now marks doubts from ${percent(threshold)}, not ${percent(default_threshold)}.`;
  return `The check was right about ${number(right)} of ${count(judged, "doubted phrase")} (${percent(right / judged)}).${moved}`;
}
