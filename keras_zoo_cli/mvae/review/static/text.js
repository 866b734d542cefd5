// A record's text as its publisher meant it: sections, emphasis, and each paragraph's direction.

import { element } from "./common.js";

// The tags of publishers' abstracts. Only pairs count, and anything else is the user's own text.
const INLINE = {
  i: "i", em: "i", italic: "i", b: "b", strong: "b", bold: "b", u: "span", sc: "span", scp: "span",
  span: "span", a: "span", sub: "sub", inf: "sub", sup: "sup",
};
const BLOCKS = "p|div|sec|title|h[1-6]|li|ul|ol|list|list-item|abstract|abstracttext";
const pair = (names) => `<((?:jats:)?(${names}))(?:\\s[\\w:-]+=[^<>]*)?>([^]*?)</\\1>`;
const INLINE_PAIR = new RegExp(pair(Object.keys(INLINE).join("|")), "gi");
const BLOCK_PAIR = new RegExp(pair(BLOCKS), "gi");
const HEADING = /^(title|h\d)$/i;
// PubMed runs a structured abstract's sections together: "... were enrolled. RESULTS: Of these ..."
const LABEL = "\\p{Lu}[\\p{Lu} ,/&]{3,40}:(?= )";
const BEFORE_LABEL = new RegExp(`(?<=[.?!]) +(?=${LABEL})`, "gu");
const LEADING_LABEL = new RegExp(`^${LABEL}`, "u");
const RIGHT_TO_LEFT = /[\p{L}&&[\p{sc=Arab}\p{sc=Hebr}\p{sc=Syrc}\p{sc=Thaa}\p{sc=Nkoo}\p{sc=Adlm}]]/gv;
// Scripts that are written without spaces have no edges between their words.
const WORD_LETTER = "[[\\p{L}\\p{M}\\p{N}]--[\\p{scx=Han}\\p{scx=Hira}\\p{scx=Kana}\\p{scx=Thai}]]";

function withLineBreaks(text) {
  return text.replace(/<br\s*\/?>/gi, "\n").replace(BLOCK_PAIR, (_, __, name, inner) =>
    HEADING.test(name) ? `\n<b>${inner}</b>\n` : `\n${withLineBreaks(inner)}\n`,
  );
}

function inline(text, words) {
  const nodes = new DocumentFragment();
  let done = 0;
  for (const found of text.matchAll(INLINE_PAIR)) {
    nodes.append(highlighted(text.slice(done, found.index), words));
    nodes.append(element(INLINE[found[2].toLowerCase()], {}, inline(found[3], words)));
    done = found.index + found[0].length;
  }
  nodes.append(highlighted(text.slice(done), words));
  return nodes;
}

function highlighted(text, words) {
  const nodes = new DocumentFragment();
  const pieces = words.length ? text.split(pattern(words)) : [text];
  pieces.forEach((piece, place) => nodes.append(place % 2 ? element("mark", {}, piece) : piece));
  return nodes;
}

/** Matches any of `words`, a pair of words before either of its halves. */
export function pattern(words) {
  const choices = words
    .toSorted((one, other) => other.length - one.length)
    .map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replaceAll(" ", "[\\s\\-]+"));
  return new RegExp(`(?<!${WORD_LETTER})(${choices.join("|")})(?!${WORD_LETTER})`, "iv");
}

/** A browser goes by the first letter, which in Arabic is often that of a Latin name. */
function direction(text) {
  const count = (letters) => text.match(letters)?.length ?? 0;
  return 2 * count(RIGHT_TO_LEFT) > count(/\p{L}/gu) ? "rtl" : "ltr";
}

/** An element that holds `text` on one line. */
export function line(tag, text, words = []) {
  const made = element(tag, {}, inline(withLineBreaks(text).trim(), words));
  made.dir = direction(made.textContent);
  return made;
}

export function paragraphs(text, words = []) {
  // An emphasis that spans a line break stays in one paragraph.
  const joined = withLineBreaks(text)
    .replace(BEFORE_LABEL, "\n")
    .replace(INLINE_PAIR, (whole) => whole.replace(/\r\n?|\n/g, "<br>"));
  return joined
    .split(/[\r\n\u2028\u2029]+/)
    .filter((part) => part.trim())
    .map((part) => line("p", part.trim().replace(LEADING_LABEL, "<b>$&</b>"), words));
}
