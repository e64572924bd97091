// Requests to the server. A failed one throws an Error whose message is fit to show, with its `status`.

export const UNREACHABLE = 0;
export const GONE = 404;
export const OUTDATED = 409;

export const get = (path, query) => request(path, query);

export const post = (path, body = {}) =>
  request(path, {}, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

export const remove = (path) => request(path, {}, { method: "DELETE" });

export const upload = (path, file, query) => request(path, query, { method: "POST", body: file });

export const imageUrl = (row, size) => `api/rows/${row.id}/image?size=${size}`;

async function request(path, query, options) {
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, options).catch(unreachable);
  if (response.ok) return response.json().catch(unreachable);
  const { detail } = await response.json().catch(() => ({ detail: `the server failed (${response.status})` }));
  throw failure(detail.replace(/^\p{Ll}+[ ,]/u, (word) => word[0].toUpperCase() + word.slice(1)), response.status);
}

function unreachable() {
  throw failure("The server does not answer, so nothing can be saved. Is capmend review still running?", UNREACHABLE);
}

const failure = (message, status) => Object.assign(new Error(message), { status });
