// The text on show, and whether the reader has had the chance to see it.

import { $, element, fill, write } from "./common.js";
import { line, paragraphs, pattern } from "./text.js";

// A key that comes sooner was on its way before the text appeared.
const GLANCE_MILLISECONDS = 400;
const MOST_AUTHORS = 6;

let inViewSince = Infinity;
const watcher = new IntersectionObserver(
  (changes) => (inViewSince = changes.at(-1).isIntersecting ? performance.now() : Infinity),
  { rootMargin: "-24px 0px", scrollMargin: "-24px 0px" }, // A sliver of a line is not in view.
);

function watchAfresh() {
  inViewSince = Infinity;
  watcher.disconnect();
  watcher.observe($("record"));
}
document.addEventListener("visibilitychange", watchAfresh);

export const wasSeenAt = (time) => time - inViewSince >= GLANCE_MILLISECONDS;
export const markTag = (mark) => element("b", { className: `mark ${mark}` }, mark);

const joined = (parts, separator) => parts.flatMap((part, place) => (place ? [separator, part] : [part]));

function byline({ authors, year, journal, doi }) {
  const names = authors.split(/;\s*/);
  const shown = names.length > MOST_AUTHORS ? `${names.slice(0, MOST_AUTHORS).join("; ")} et al.` : authors;
  const parts = [shown, year, journal].filter(Boolean).map((part) => line("bdi", part));
  // The link is built from the identifier alone, so that a record cannot send the reader elsewhere.
  const [identifier] = doi.match(/10\.\d{4,9}\/\S+/) ?? [];
  if (identifier) {
    const href = `https://doi.org/${encodeURIComponent(identifier).replaceAll("%2F", "/")}`;
    parts.push(element("a", { href, target: "_blank", rel: "noreferrer" }, `doi:${identifier}`));
  }
  return joined(parts, " · ");
}

export function showCard(card) {
  $("record").hidden = $("reason").hidden = !card;
  $("end").hidden = Boolean(card);
  $("votes").hidden = !card?.votes.length;
  $("conflict").hidden = !card?.is_conflict;
  $("note").disabled = !card;
  for (const id of ["yes", "no", "skip"]) {
    $(id).ariaDisabled = String(!card);
    $(id).ariaCurrent = String(card?.answer.mark === id);
  }
  $("reader").scrollTop = 0;
  watchAfresh();
  if (!card) return;

  const title = line("span", card.title, card.words);
  $("title").dir = title.dir;
  fill("title", [title]);
  fill("byline", byline(card));
  fill("text", paragraphs(card.text, card.words));
  fill("votes", card.votes.map(([reviewer, { mark, note }]) =>
    element("li", {}, markTag(mark), " ", element("bdi", {}, reviewer), note && ": ", element("bdi", {}, note)),
  ));

  write("place", card.place);
  write("why", card.why);
  write("side", card.speaks_for ? "for a match" : "against a match");
  $("reader").classList.toggle("against", !card.speaks_for);
  const visible = [title, ...$("text").children].map((part) => part.textContent).join("\n");
  const words = card.words.filter((word) => pattern([word]).test(visible)); // not those of markup
  fill("words", joined(words.map((word) => element("bdi", {}, word)), ",\u200e "));
  fill("nearest", paragraphs(card.nearest));
  fill("columns", card.columns.flatMap(([name, value]) => [element("dt", {}, name), line("dd", value)]));

  $("title").hidden = !card.title;
  $("byline").hidden = !$("byline").hasChildNodes();
  $("words-line").hidden = !words.length;
  $("nearest-line").hidden = !card.nearest;
  $("details").hidden = !card.columns.length;
}
