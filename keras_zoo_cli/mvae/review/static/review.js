// Users' text only ever reaches the page through text nodes. The server's policy forbids the rest.

const KEYS = { y: "yes", n: "no", s: "skip", u: "undo" };
const POLL_MILLISECONDS = 700;
const PLOT = { left: 4, width: 292, bottom: 110, height: 88 };
const STOPPED =
  "The review is no longer running here. Every earlier mark is saved. " +
  "Run the same command again, and open the address that it prints.";

const $ = (id) => document.getElementById(id);
const count = (number, one, many) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

let card = null; // the text on show
let recent = [];
let busy = false;
let poll = null;
const ownMarks = []; // this tab's, so that undo takes back what was pressed here

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

/** Leave unchanged text alone, or a screen reader would lose its place in it. */
function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const options = body ? { ...post, body: JSON.stringify(body) } : {};
  const response = await fetch(path, options).catch(() => null);
  if (!response || response.status === 403) throw new Error(STOPPED);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function load(path, body) {
  const reply = await (await call(path, body)).json();
  if ("card" in reply) showCard(reply.card);
  if ("progress" in reply) showProgress(reply.progress);
  return reply;
}

/** The text comes first, so that the reader need not wait for the figures. */
async function show(key) {
  await load(`texts/${key}`);
  await load("progress");
}

/** One action at a time: a key pressed early must not mark a text that nobody has seen. */
async function act(action) {
  if (busy) return;
  busy = true;
  document.body.setAttribute("aria-busy", "true");
  write("problem", "");
  await action().catch(complain);
  busy = false;
  document.body.removeAttribute("aria-busy");
}

function complain(error) {
  write("problem", error.message);
}

/** `was` is the mark as this tab last saw it. The server refuses if it has changed since. */
async function save(key, mark, was) {
  write("status", "");
  const { stands } = await load(`texts/${key}`, { mark, was }).catch((error) => {
    throw new Error(`That was not saved. ${error.message}`);
  });
  if (stands !== mark) {
    const other = stands ? `marked “${stands}”` : "unmarked";
    write("problem", `That text was ${other} in another tab or program, and stays so.`);
  }
  return stands === mark;
}

async function answer(mark) {
  if (!card) return;
  const { key, mark: was, text } = card;
  if (await save(key, mark, was)) {
    ownMarks.push({ key, mark, was });
    const start = element("bdi", text.slice(0, 120));
    $("status").replaceChildren(mark === "skip" ? "Skipped: " : `Saved as ${mark}: `, start);
  }
  await show("next");
}

async function undo() {
  const last = ownMarks.at(-1) ?? recent[0];
  if (!last) return;
  if (await save(last.key, last.was ?? null, last.mark)) write("status", `Took back “${last.mark}”.`);
  ownMarks.pop();
  await show(last.key);
}

async function download(button) {
  if (button.ariaDisabled === "true") return;
  const name = button.dataset.file;
  button.ariaDisabled = "true";
  write("status", `Preparing ${name}. You can go on marking.`);
  try {
    const href = URL.createObjectURL(await (await call(`downloads/${name}`)).blob());
    element("a", "", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    write("status", `Downloaded ${name}.`);
  } catch (error) {
    write("status", "");
    complain(error);
  }
  button.ariaDisabled = "false";
}

function highlighted(text, words) {
  if (!words.length) return [text];
  const choices = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).join("|");
  // Scripts that are written without spaces have no edges between their words.
  const letter = "[[\\p{L}\\p{M}\\p{N}]--[\\p{scx=Han}\\p{scx=Hira}\\p{scx=Kana}\\p{scx=Thai}]]";
  const pieces = text.split(new RegExp(`(?<!${letter})(${choices})(?!${letter})`, "iv"));
  return pieces.map((piece, place) => (place % 2 ? element("mark", piece) : piece));
}

function showCard(next) {
  card = next;
  $("reason").hidden = !card;
  for (const id of ["yes", "no", "skip"]) {
    $(id).ariaDisabled = String(!card);
    $(id).ariaCurrent = String(card?.mark === id);
  }
  if (!card) {
    write("place", "");
    write("why", "");
    write("text", "There is nothing left to read. Your results are ready to download.");
    return;
  }
  $("text").replaceChildren();
  for (const piece of highlighted(card.text, card.words)) $("text").append(piece);
  write("place", card.mark ? `${card.place}, marked “${card.mark}”` : card.place);
  write("why", card.why);
  write("side", card.speaks_for ? "for a match" : "against a match");
  $("reader").classList.toggle("against", !card.speaks_for);
  $("words").replaceChildren(
    ...card.words.flatMap((word, place) => [place ? ",\u200e " : "", element("bdi", word)]),
  );
  write("nearest", card.nearest);
  $("columns").replaceChildren(
    ...card.columns.flatMap(([name, value]) => [element("dt", name), element("dd", value, { dir: "auto" })]),
  );
  $("words-line").hidden = !card.words.length;
  $("nearest-line").hidden = !card.nearest;
  $("details").hidden = !card.columns.length;
  $("reader").scrollTop = 0;
}

function showProgress(progress) {
  for (const [id, text] of Object.entries(progress.words)) write(id, text);
  document.title = `Review: ${progress.read} read, ${progress.found_at.length} found`;
  $("stopping").classList.toggle("reached", progress.can_stop);
  $("unskip").hidden = !progress.skipped;
  write("unskip", `Offer ${count(progress.skipped, "skipped text", "skipped texts")} again`);
  showPlot(progress.found_at, progress.read);
  if (JSON.stringify(recent) !== JSON.stringify(progress.recent)) showRecent(progress.recent);
  $("undo").ariaDisabled = String(!recent.length);
  $("progress").ariaBusy = String(progress.learning);
  clearTimeout(poll);
  if (progress.learning) poll = setTimeout(refresh, POLL_MILLISECONDS);
}

function refresh() {
  load("progress").catch(complain);
}

function showRecent(marks) {
  recent = marks;
  const items = marks.map(({ key, mark, start }) => {
    const button = element("button", "", { onclick: () => reopen(key) });
    button.append(element("b", mark, { className: mark }), element("bdi", start));
    const item = element("li", "");
    item.append(button);
    return item;
  });
  $("recent").replaceChildren(...items);
}

async function reopen(key) {
  await act(() => show(key));
  $("reader").focus();
}

/** `foundAt` holds how many texts had been read when each match was found. */
function showPlot(foundAt, read) {
  const x = (texts) => PLOT.left + (PLOT.width * texts) / Math.max(read, 10);
  const y = (matches) => PLOT.bottom - (PLOT.height * matches) / Math.max(foundAt.length, 5);
  const rises = foundAt.map((at, before) => `H${x(at - 1)}L${x(at)} ${y(before + 1)}`);
  const curve = `M${x(0)} ${y(0)}${rises.join("")}H${x(read)}`;
  $("curve").setAttribute("d", curve);
  $("area").setAttribute("d", `${curve}V${y(0)}Z`);
  write("plot-found", `${count(foundAt.length, "match", "matches")} found`);
  write("plot-read", `${count(read, "text", "texts")} read`);
  $("plot").ariaLabel = `Plot: ${$("plot-found").textContent} in ${$("plot-read").textContent}`;
}

for (const id of ["yes", "no", "skip", "undo"]) {
  $(id).onclick = (event) => {
    if (event.detail > 1 && event.timeStamp - $(id).lastClick < 250) return; // a double click
    $(id).lastClick = event.timeStamp;
    if (event.detail) $("reader").focus(); // so that the space bar scrolls, and does not mark
    act(() => (id === "undo" ? undo() : answer(id)));
  };
  $(id).onkeydown = (event) => event.repeat && event.key === "Enter" && event.preventDefault();
}
for (const button of document.querySelectorAll("[data-file]")) button.onclick = () => download(button);
$("unskip").onclick = async () => {
  await act(async () => {
    await load("unskip", {});
    ownMarks.length = 0;
    if (!card) await show("next");
  });
  $("reader").focus();
};

addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  // With an Arabic or Cyrillic layout, go by where the key is.
  const letter = /^[a-z]$/i.test(event.key) ? event.key : event.code.replace("Key", "");
  const id = KEYS[letter.toLowerCase()];
  if (!id) return;
  event.preventDefault();
  $(id).click();
});
addEventListener("focus", refresh);

await act(() => show("next"));
$("reader").focus();
