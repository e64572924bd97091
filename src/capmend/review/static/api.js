// Requests to the server. A failed one throws an Error whose message is fit to show.

export const get = (path, query) => request(path, query);

export const post = (path, body = {}) =>
  request(path, {}, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

export const upload = (path, file, query) => request(path, query, { method: "POST", body: file });

export const imageUrl = (row, size) => `api/rows/${row.id}/image?size=${size}`;

async function request(path, query, options) {
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, options).catch(() => {
    throw new Error("The server does not answer, so this was not done. Is capmend review still running?");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({ detail: `the server failed (${response.status})` }));
  throw new Error(detail.replace(/^\p{Ll}+ /u, (word) => word[0].toUpperCase() + word.slice(1)));
}
