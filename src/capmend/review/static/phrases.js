// The findings of the row on stage, one of them in hand: what is doubted, why, and what can be done with it.

import { $, abridged, actionButton, count, diffNodes, element, percent, standing } from "./dom.js";
import { similarPhotosOn } from "./recall.js";
import * as stage from "./stage.js";

const OUTCOMES = {
  take: ["Edit taken", "note"], keep: ["True", "good"], delete: ["Deleted", "bad"], retype: ["Retyped", "note"], leave: ["Doubted", "warn"],
};
const LONGEST_HEADING = 60; // characters
let shownFor = null;

export let inHand = 0;

/** A finding's fix as `[old, new]`, be it an edit or an offer; or null. Spans count code points. */
export function fixOf({ old, new: text, offer }) {
  if (offer) return [[...stage.view.row.original].slice(...offer.span).join(""), offer.new];
  return text === null ? null : [old, text];
}

export const canDelete = ({ old }, { row } = stage.view) => Boolean(old.trim()) && old !== row.original && !row.flagged;

export const hasAny = () => Boolean(stage.view?.choices.length);

/** `reveal` is what must then be on screen: the phrase's words, or its card. */
export function pick(index, reveal = "#caption") {
  if (!hasAny()) return;
  inHand = (index + stage.view.choices.length) % stage.view.choices.length;
  show();
  document.querySelector(`${reveal} .in-hand`)?.scrollIntoView({ block: "nearest" });
}

export function show() {
  const { row, choices } = stage.view;
  if (shownFor !== row.id || inHand >= choices.length) inHand = 0;
  shownFor = row.id;
  for (const node of $("caption").querySelectorAll("[data-finding]")) node.classList.toggle("in-hand", Number(node.dataset.finding) === inHand);
  const focused = $("findings").contains(document.activeElement) && (document.activeElement.dataset.action ?? "opener");
  const fresh = element("div", ...overview(row), ...(choices.length ? [heading(choices.length), element("ul", ...choices.map(card))] : []));
  $("legend").hidden = !choices.length;
  if (fresh.isEqualNode($("findings").firstChild)) return; // a button that is drawn again loses a click under way
  $("findings").replaceChildren(fresh);
  if (focused) ($("findings").querySelector(`[data-action="${focused}"], .in-hand .${focused}`) ?? $("main")).focus({ preventScroll: true });
}

function overview(row) {
  const say = (text) => element("p.faint.overview", text);
  if (row.status === "rejected" && row.proposed !== row.original) return [say(`You kept the original, and rejected: ${row.proposed}`)];
  if (row.status !== "open") return [say(`You ${row.status} this caption. Reopen it to go through its phrases again.`)];
  if (!row.original.trim()) return [say("This photo had no caption.")];
  if (row.problem) return [say(`There is a problem with the photo: ${row.problem}.`)];
  if (row.flagged) return [say(row.findings.some(({ claims }) => claims.length) ? "This caption cannot be mended phrase by phrase." : "This caption seems to be about another photo.")];
  if (row.note) return [say(`Not checked: ${row.note.replace(/^(not checked|text only)\W*|\.$/gi, "")}.`)];
  if (!row.checked) return [say("Not compared with its photo yet.")];
  const asWhole = `No one phrase is doubted, but taken together the caption is ${percent(row.doubt)} likely to hold something false.`;
  return row.findings.length ? [] : [say(standing(row)[1] === "warn" ? asWhole : "Nothing in this caption is doubted.")];
}

function heading(total) {
  const steps = total > 1 ? [["←", "previousPhrase", "Previous phrase"], ["→", "nextPhrase", "Next phrase"]] : [];
  const buttons = steps.map(([sign, action, ariaLabel]) => Object.assign(actionButton(sign, action), { ariaLabel, className: "quiet" }));
  return element("div.heading", element("h3", total > 1 ? `Phrase ${inHand + 1} of ${total}` : count(total, "phrase")), ...buttons);
}

function card(choice, index) {
  const finding = stage.view.row.findings[index];
  const [label, tone] = choice.action === "keep" && !finding.claims.length ? ["Edit refused", "good"] : choice.action === "leave" && fixOf(finding) ? ["Fix offered", "warn"] : OUTCOMES[choice.action];
  const words = finding.claims.map((claim) => claim.text).join(", ") || finding.old.trim() || finding.new?.trim() || "Spacing";
  const title = element("span.words", words.length > LONGEST_HEADING ? `${words.slice(0, LONGEST_HEADING)}…` : words);
  const opener = Object.assign(element("button.opener", title, element(`span.tag.${tone}`, label)), { ariaExpanded: String(index === inHand) });
  Object.assign(opener.dataset, { finding: index });
  return index === inHand ? element("li.phrase.in-hand", opener, controls(finding, choice), ...evidence(finding)) : element("li.phrase", opener);
}

function controls(finding, choice) {
  const fix = fixOf(finding);
  const buttons = [
    fix && [actionButton(finding.offer ? "Take fix" : "Take edit", "take", "T"), "take"],
    [actionButton(fix ? "Refuse" : "It's true", "keep", "S"), "keep"],
    canDelete(finding) && fix?.[1] !== "" && [actionButton("Delete", "delete", "D"), "delete"],
    [actionButton("Change", "change", "C"), "retype"],
  ];
  return element("div.buttons", ...buttons.filter(Boolean).map(([node, action]) => Object.assign(node, { ariaPressed: String(choice.action === action) })));
}

function evidence(finding) {
  const fix = fixOf(finding);
  const change = [{ kind: "removed", text: fix?.[0].trim() }, { kind: "added", text: fix?.[1].trim() }].filter((piece) => piece.text);
  const sure = finding.confidence === null ? "" : `, ${percent(finding.confidence)} sure`;
  const lead = finding.offer ? "Offered: " : finding.kind === "taught" ? "In your words: " : `Proposed${sure}: `;
  const repair = fix ? element("p", element("span.faint", lead), ...(change.length ? diffNodes(change) : ["a change of spacing"])) : element("p.faint", "No fix is offered.");
  const claims = finding.claims.map((claim) => {
    if (document.querySelector(`#faults [value="${CSS.escape(claim.kind)}"]`)) return element("div.claim", ...claim.reasons.map((reason) => element("p", reason)));
    const bar = Object.assign(element("progress"), { value: claim.doubt, ariaHidden: "true" });
    const reasons = claim.doubted ? claim.reasons : [...claim.reasons, "It is marked because your decisions have lowered the threshold."];
    return element("div.claim", element("div.gauge", element("span", `“${claim.text}” is ${percent(claim.doubt)} likely to be false`), bar), ...reasons.map((reason) => element("p", reason)));
  });
  const similar = finding.kind !== "taught" && !finding.claims.some((claim) => claim.reasons.length) && similarPhotosOn(finding);
  return [repair, ...claims, similar && element("p", similar)];
}
