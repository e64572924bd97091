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

/** A button for one of the actions in main.js. */
export function actionButton(label, action, key) {
  const node = element("button", label, key && " ", key && Object.assign(element("kbd", key), { ariaHidden: "true" }));
  node.dataset.action = action;
  return Object.assign(node, { type: "button", ariaKeyShortcuts: key ?? null });
}

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.floor(share * 100 + 1e-9)}%`;

/** A piece of a word diff. Screen readers pass over <del>, <ins> and <mark>, so each also says what it is. */
export function pieceNode({ kind, text, finding = null }) {
  if (kind === "same" && finding === null) return text;
  const [name, said] = { added: ["ins", "added"], removed: ["del", "removed"], same: ["mark", "doubted"] }[kind];
  return element(name, element("span.unseen", `[${said}: `), text, element("span.unseen", "]"));
}

export const diffNodes = (pieces) => (pieces.length ? pieces.map(pieceNode) : [element("span.faint", "No caption yet")]);

/** A diff that must fit a few lines: long unchanged stretches give way to the changes. */
export function abridged(pieces, context = 30) {
  const isPlain = (piece) => piece.kind === "same" && (piece.finding ?? null) === null;
  if (pieces.every(isPlain)) return pieces;
  return pieces.map((piece, index) => {
    if (!isPlain(piece) || piece.text.length <= (index ? 3 : 1.2) * context) return piece;
    const head = index ? piece.text.slice(0, context).replace(/\S*$/, "") : "";
    const tail = index < pieces.length - 1 ? piece.text.slice(-context).replace(/^\S*/, "") : "";
    return { ...piece, text: `${head}…${tail}` };
  });
}

/** A row's state in a word or two, and the tone to show it in. */
export function standing(row) {
  const decided = { accepted: ["Accepted", "good"], retyped: ["Retyped", "good"], rejected: ["Rejected", "bad"] };
  if (row.status !== "open") return decided[row.status];
  if (row.problem) return ["Problem", "warn"];
  if (row.flagged) return ["Flagged", "warn"];
  if (!row.original && row.proposed) return ["New caption", "note"];
  const doubted = row.findings.filter(({ span, new: text }) => text === null && !row.taken.some((choice) => `${choice.span}` === `${span}`));
  if (doubted.length) return [doubted.every((finding) => finding.offer) ? `${doubted.length} offered` : `${doubted.length} doubted`, "warn"];
  if (row.findings.length) return [count(row.findings.length, "edit"), "note"];
  if (row.doubt === null || row.note) return ["Not checked", "plain"];
  return row.doubt >= 0.5 ? ["Doubted as a whole", "warn"] : ["Nothing doubted", "plain"];
}

export function describe(row, diff = row.diff) {
  const doubt = row.doubt === null || row.note ? "" : `, doubt ${percent(row.doubt)}`;
  return `${element("span", ...diffNodes(diff)).textContent} — ${standing(row)[0]}${doubt}, ${row.file_name}`;
}

/** Set a live region's text, but not again to the same, which would be read out again. */
export function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

export const tell = (message) => setText("status", message);
