// The list of earlier marks, with its search.

import { markTag } from "./card.js";
import { $, counted, element, fill, loaderFor, number, write } from "./common.js";
import { line } from "./text.js";

const AT_A_TIME = 50;
let wanted = AT_A_TIME;

const loadMarks = loaderFor("marks", ({ total, marks }) => {
  const isFiltered = $("search").value.trim() || $("only").value;
  const part = marks.length < total ? `The latest ${number(marks.length)} of ` : "";
  const none = isFiltered ? "No mark fits this search." : "You have marked nothing yet.";
  write("marks-note", total ? `${part}${counted(total, "mark")}. Choose one to change it.` : none);
  const [hadFocus, shown] = [document.activeElement === $("more-marks"), $("marks").children.length];
  fill("marks", marks.map(({ row, answer, start }) => {
    const text = Object.assign(line("span", start), { className: "start" });
    const note = answer.note && element("bdi", { className: "muted" }, answer.note);
    return element("li", {}, element("button", { value: row }, markTag(answer.mark), " ", text, " ", note));
  }));
  $("more-marks").hidden = marks.length >= total;
  if (hadFocus) $("marks").children[shown]?.firstChild.focus();
});

export function showMarks() {
  const query = { search: $("search").value, only: $("only").value, count: wanted };
  return loadMarks(`marks?${new URLSearchParams(query)}`);
}

$("filters").oninput = () => {
  wanted = AT_A_TIME;
  showMarks();
};
$("more-marks").onclick = () => {
  wanted += AT_A_TIME;
  showMarks();
};
