// Small pieces that the whole page is built from. Text only ever enters as text nodes.

export const $ = (id) => document.getElementById(id);

/** `element("span.tag.good", ...children)`. Children that are false or null are left out. */
export function element(selector, ...children) {
  const [name, ...classes] = selector.split(".");
  const node = document.createElement(name);
  if (classes.length) node.className = classes.join(" ");
  node.append(...children.filter(Boolean));
  return node;
}

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.floor(share * 100 + 1e-9)}%`;

/** A word diff. Screen readers pass over <del> and <ins>, so each also says what it is. */
export function diffNodes(pieces) {
  if (!pieces.length) return [element("span.faint", "No caption yet")];
  return pieces.map(({ kind, text }) =>
    kind === "same"
      ? text
      : element(kind === "added" ? "ins" : "del", element("span.unseen", `[${kind}: `), text, element("span.unseen", "]")),
  );
}

export const diffText = (pieces) => element("span", ...diffNodes(pieces)).textContent;

/** A row's state in a word or two, and the tone to show it in. */
export function finding(row) {
  const decided = { accepted: ["Accepted", "good"], retyped: ["Retyped", "good"], rejected: ["Rejected", "bad"] };
  if (row.status !== "open") return decided[row.status];
  if (row.problem) return ["Problem", "warn"];
  if (row.flagged) return ["Flagged", "warn"];
  if (!row.original && row.proposed) return ["New caption", "note"];
  if (row.confidence !== null) return [`${percent(row.confidence)} sure`, "note"];
  if (row.proposed !== row.original) return ["Edited", "note"];
  return [row.checked ? "No edit" : "Not checked", "plain"];
}

export function describe(row) {
  const fit = row.fit === null ? "" : `, fit ${percent(row.fit)}`;
  return `${diffText(row.diff)} — ${finding(row)[0]}${fit}, ${row.file_name}`;
}

export function confirm(message) {
  $("status").textContent = message;
}

export function complain(message) {
  if ($("error").textContent !== message) $("error").textContent = message;
}
