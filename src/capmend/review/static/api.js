// Requests to the server. A failed one throws an Error whose message is fit to show, with its `status`.

export const UNREACHABLE = 0;
export const GONE = 404;
export const OUTDATED = 409;
export const LOCKED = 401;

// The link's secret moves to the browser's storage, where tabs left open from an earlier start find it too.
const linked = new URLSearchParams(location.search).get("token");
if (linked) {
  localStorage.setItem("token", linked);
  history.replaceState(null, "", location.pathname + location.hash);
}
const token = () => localStorage.getItem("token") ?? "";

/** For an image or a download, which cannot send a header. */
export const withToken = (path, query) => `${path}?${new URLSearchParams({ ...query, token: token() })}`;

export const get = (path, query) => request(path, query);

export const post = (path, body = {}) =>
  request(path, {}, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

export const remove = (path) => request(path, {}, { method: "DELETE" });

export const upload = (path, file, query) => request(path, query, { method: "POST", body: file });

export const imageUrl = (row, size) => withToken(`api/rows/${row.id}/image`, { size });

async function request(path, query, options) {
  const headers = { ...options?.headers, Authorization: `Bearer ${token()}` };
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, { ...options, headers }).catch(unreachable);
  if (response.status === LOCKED) throw failure("Open the whole link that capmend review printed. Each start has a new one.", LOCKED);
  if (response.ok) return response.json().catch(unreachable);
  const { detail } = await response.json().catch(() => ({ detail: `the server failed (${response.status})` }));
  throw failure(detail.replace(/^\p{Ll}+[ ,]/u, (word) => word[0].toUpperCase() + word.slice(1)), response.status);
}

function unreachable() {
  throw failure("The server does not answer, so nothing can be saved. Is capmend review still running?", UNREACHABLE);
}

const failure = (message, status) => Object.assign(new Error(message), { status });
