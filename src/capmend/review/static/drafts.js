// What has been typed or chosen for a row and not yet saved. The browser keeps it, so it outlasts a reload.

let prefix = "";

export const belongTo = (decisionsFile) => (prefix = `draft ${decisionsFile} `);

/** `{ text, choices, phrase }`, any of which may be missing. `phrase` was typed and then cancelled. */
export const read = (id) => JSON.parse(localStorage.getItem(prefix + id)) ?? {};

/** A field that is given as undefined is dropped. */
export function change(id, fields) {
  const stored = JSON.stringify({ ...read(id), ...fields });
  if (stored === "{}") discard(id);
  else localStorage.setItem(prefix + id, stored);
}

export const discard = (id) => localStorage.removeItem(prefix + id);

export const rowIds = () => Object.keys(localStorage).filter((key) => key.startsWith(prefix)).map((key) => key.slice(prefix.length));
