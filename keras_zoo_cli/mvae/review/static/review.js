// What the keys and buttons do.

import { showCard, wasSeenAt } from "./card.js";
import { $, complain, counted, element, fill, load, loaderFor, write } from "./common.js";
import { showMarks } from "./marks.js";
import { offerDownloads, showResults } from "./results.js";
import { line, paragraphs } from "./text.js";

const KEYS = {
  y: "yes", n: "no", s: "skip", u: "undo", r: "show-results", m: "show-marks", q: "show-question",
};
const VIEWS = ["text", "results", "marks", "question"];
const POLL_MILLISECONDS = 1000;
const main = document.querySelector("main");

let card = null; // the text on show
let progress = null;
let detour = []; // the rows of the reopened texts to go through, that on show first
let busy = false;
let poll = null;
const drafts = new Map(); // notes that were typed and not yet saved, by their text's row

// Undo takes back what was pressed in this tab alone. A new tab may inherit another's storage.
const wasReloaded = performance.getEntriesByType("navigation")[0].type === "reload";
const changes = (wasReloaded && JSON.parse(sessionStorage.getItem(location.pathname))) || [];

function keepChanges() {
  sessionStorage.setItem(location.pathname, JSON.stringify(changes));
  $("undo").ariaDisabled = String(!changes.length);
}

const isDecision = ({ mark }) => mark === "yes" || mark === "no";
const isSame = (one, other) => one.mark === other.mark && one.note === other.note;
const named = ({ mark }) => ({ yes: "marked “yes”", no: "marked “no”", skip: "skipped" })[mark] ?? "unmarked";

/** One action at a time: a key pressed early must not reach the next text. */
async function act(action) {
  if (busy) return;
  busy = true;
  $("text-view").ariaBusy = "true";
  write("problem", "");
  try {
    await action();
    refresh(); // The reader need not wait for the figures.
  } catch (error) {
    complain(error);
  }
  busy = false;
  $("text-view").ariaBusy = null;
}

/** Show the first of these texts, or with none the next one to read. */
async function visit(rows) {
  ({ card } = await load(`texts/${rows[0] ?? "next"}`));
  detour = rows;
  showCard(card);
  $("note").value = card ? (drafts.get(card.row) ?? card.answer.note) : "";
  $("detour").hidden = !card?.answer.mark;
  if (card) {
    const more = rows.length > 1 ? ` ${counted(rows.length - 1, "more follows", "more follow")}.` : "";
    write("detour-note", `This text is ${named(card.answer)}. Answer to change that.${more}`);
  } else {
    await loadProgress("progress"); // What is said at the end depends on it.
  }
}

/** `was` is the answer as this tab last saw it. The server refuses if that has changed since. */
function save(row, answer, was) {
  return load(`texts/${row}`, { answer, was }).catch((error) => {
    throw new Error(`That was not saved. ${error.message}`);
  });
}

async function answer(mark) {
  const { row, title, text } = card;
  const given = { mark, note: $("note").value.trim() };
  let was = card.answer;
  let { saved, stands, replaced } = await save(row, given, was);
  // Only another decision is in the way, and a skip is none. A note from elsewhere is kept.
  if (!saved && (!isDecision(stands) || stands.mark === mark)) {
    was = stands;
    given.note = [...new Set([stands.note, given.note])].filter(Boolean).join("; ");
    ({ saved, stands, replaced } = await save(row, given, was));
  }
  if (!saved) {
    write("status", "");
    write("problem", `Not saved: meanwhile this text was ${named(stands)} in another tab or program.`);
    return visit([row, ...detour.slice(1)]);
  }
  drafts.delete(row);
  if (!isSame(given, was)) changes.push({ row, given: stands, replaced });
  keepChanges();
  const verb = mark === "skip" ? "Skipped" : `Saved as ${mark}`;
  const start = line("bdi", title || text).textContent.slice(0, 70);
  fill("status", [`${verb}${given.note && ", with your note"}: `, element("bdi", {}, start)]);
  await visit(detour.slice(1));
}

async function undo() {
  if (!changes.length) return write("status", "There is nothing to undo in this tab. Earlier marks are under Marks.");
  const { row, given, replaced } = changes.at(-1);
  const { saved, stands } = await save(row, replaced, given);
  changes.pop();
  keepChanges();
  if (saved) {
    const undone = `Took back “${given.mark}”.${stands.mark ? ` This text is ${named(stands)} again.` : ""}`;
    write("status", given.mark === stands.mark ? "Took back the change of note." : undone);
    if (!stands.mark) drafts.set(row, given.note);
  } else {
    write("status", "");
    write("problem", `Not undone: since then this text was ${named(stands)} in another tab or program.`);
  }
  await visit([row, ...detour.filter((other) => other !== row)]);
}

const loadProgress = loaderFor("results-view", (reply) => {
  progress = reply;
  showResults(progress);
  showEnd(progress);
  fill("notes", progress.notes.map((value) => element("option", { value })));
  clearTimeout(poll);
  if (progress.learning || progress.encoded < 1) poll = setTimeout(refresh, POLL_MILLISECONDS);
});

function refresh() {
  loadProgress("progress");
  if (main.dataset.view === "marks") showMarks();
}

function showEnd({ counts, skipped: { length: skipped } }) {
  let [title, note] = ["There is nothing left to read", "Your results are ready."];
  if (skipped) {
    title = `Only ${counted(skipped, "skipped text is", "skipped texts are")} left`;
    note = "A skipped text counts as unscreened until you decide it.";
  } else if (counts.unscreened) {
    title = "You have read your part";
    note = `${counted(counts.unscreened, "record is", "records are")} left to the others.`;
  }
  write("end-title", title);
  write("end-note", note);
  write("end-action", skipped ? $("read-skipped").textContent : "Go to the downloads");
  $("end-action").onclick = skipped ? $("read-skipped").onclick : () => {
    view("results");
    $("downloads").firstChild?.focus();
  };
}

/** A wide window has no button for the text, which is always there. */
function showCurrentView() {
  for (const name of VIEWS) $(`show-${name}`).ariaCurrent = String($(`${name}-view`).checkVisibility());
}

function view(name) {
  main.dataset.view = name;
  showCurrentView();
  if (name === "marks") showMarks();
  $({ text: "reader", marks: "search" }[name] ?? `${name}-view`).focus();
}

/** Leave a view that hides the text, and keep one that stands beside it. */
function toText() {
  if (!$("reader").checkVisibility()) view("text");
  $("reader").focus();
}

async function reopen(rows) {
  await act(() => visit(rows));
  toText();
}

function press(id, time) {
  if (!$("text-view").contains(document.activeElement)) toText();
  if (id === "undo") return act(undo);
  if (!card || busy) return;
  if (wasSeenAt(time)) return act(() => answer(id));
  $("record").scrollIntoView({ block: "nearest" });
  write("status", "Not marked: the text has only just come into view. Answer again.");
}

for (const id of ["yes", "no", "skip", "undo"]) {
  $(id).onclick = (event) => {
    if (event.detail) $("reader").focus(); // so that the space bar scrolls, and does not mark
    press(id, event.timeStamp);
  };
}
for (const name of VIEWS) $(`show-${name}`).onclick = () => view(name);
$("cancel").onclick = () => reopen([]);
$("read-skipped").onclick = () => reopen(progress.skipped);
$("marks").onclick = ({ target }) => target.closest("button") && reopen([Number(target.closest("button").value)]);
$("note").oninput = () => drafts.set(card.row, $("note").value);
$("note").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.isComposing) $("reader").focus();
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.repeat) {
    if (event.key === "Enter") event.preventDefault(); // A held key must not press a button again.
    return;
  }
  if (event.key === "Escape") {
    const isAtText = $("text-view").contains(event.target) || event.target === document.body;
    if (isAtText && event.target !== $("note") && !$("detour").hidden) return $("cancel").click();
    return event.target === $("note") ? toText() : view("text");
  }
  if (event.target.matches("input, select")) return;
  // With an Arabic or Cyrillic layout, go by where the key is.
  const letter = (/^[ -~]$/.test(event.key) ? event.key : event.code.replace("Key", "")).toLowerCase();
  if (letter !== "a" && !Object.hasOwn(KEYS, letter)) return;
  event.preventDefault();
  if (letter === "a") {
    toText();
    $("note").focus();
  } else if (KEYS[letter].startsWith("show-")) {
    $(KEYS[letter]).click();
  } else {
    press(KEYS[letter], event.timeStamp);
  }
});
addEventListener("focus", refresh);
addEventListener("resize", showCurrentView);

function showSetup({ heading, question, reviewer, part: [part, parts], file, downloads }) {
  write("heading", heading);
  write("reviewer", [reviewer, parts > 1 && `part ${part} of ${parts}`].filter(Boolean).join(", "));
  $("reviewer").hidden = !$("reviewer").textContent;
  write("marks-file", `Each mark is saved at once in ${file}.`);
  fill("question-view", question.map(([label, texts]) =>
    element("div", { className: "box" }, element("h2", {}, label), ...texts.flatMap((text) => paragraphs(text))),
  ));
  offerDownloads(downloads);
}

keepChanges();
view("text");
await act(() => Promise.all([load("setup").then(showSetup), visit([])]));
