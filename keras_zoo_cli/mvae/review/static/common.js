// Users' text only ever reaches the page through text nodes. The server's policy forbids the rest.

const STOPPED =
  "The review is no longer running here. Every earlier mark is saved. " +
  "Run the same command again, and open the address that it prints.";

export const $ = (id) => document.getElementById(id);
export const number = (value) => value.toLocaleString("en");
export const counted = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leave unchanged text alone, or a screen reader would lose its place in it. */
export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

/** Likewise for elements, which would also lose the keyboard's focus. */
export function fill(id, children) {
  const filled = $(id).cloneNode();
  filled.append(...children);
  if (!filled.isEqualNode($(id))) $(id).replaceChildren(...filled.childNodes);
}

export function complain(error) {
  write("problem", error.message);
}

export async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const options = body ? { ...post, body: JSON.stringify(body) } : {};
  const response = await fetch(path, options).catch(() => null);
  if (!response || response.status === 403) throw new Error(STOPPED);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const load = async (path, body) => (await call(path, body)).json();

/** A loader for one part of the page, whose reply is dropped if a newer one has been asked for. */
export function loaderFor(id, show) {
  let newest = 0;
  return async (path) => {
    const own = ++newest;
    $(id).ariaBusy = "true";
    try {
      const reply = await load(path);
      if (own === newest) show(reply);
    } catch (error) {
      complain(error);
    }
    if (own === newest) $(id).ariaBusy = null;
  };
}
