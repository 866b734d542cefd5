// Where the review stands, and its downloads.

import { $, call, counted, element, fill, number, write } from "./common.js";

const PLOT = { left: 4, width: 292, bottom: 84, height: 62 };
const DOWNLOADS = {
  "included.ris": "Included (.ris)",
  "ranked.ris": "All records (.ris)",
  "ranked.xlsx": "Table (.xlsx)",
  "ranked.csv": "Table (.csv)",
  "report.html": "Report",
  "finder.keras": "Model",
};

export function showResults(progress) {
  const { counts, advice, encoded, skipped, conflicts } = progress;
  const screened = `${number(counts.screened)} of ${number(counts.records)}`;
  const found = `${number(counts.included)} included`;
  const encoding = `Encoding the texts: ${encoded ? `${Math.floor(100 * encoded)}%` : "starting"}`;
  document.title = `Review: ${screened} screened, ${found}`;
  const glance = [
    `${screened} screened`,
    found,
    skipped.length && `${number(skipped.length)} skipped`,
    conflicts.length && counted(conflicts.length, "conflict"),
    encoded < 1 ? encoding : advice.at(-1).reached ? "You can stop" : advice[0].answer,
  ];
  write("glance", glance.filter(Boolean).join(" · "));

  $("encoding").hidden = encoded >= 1;
  $("encoded").value = encoded;
  write("encoding-note", encoding);

  write("screened", number(counts.screened));
  write("screened-note", `of ${counted(counts.records, "record")}`);
  for (const id of ["included", "excluded", "unscreened"]) write(id, `${number(counts[id])} ${id}`);
  write("left-out", leftOut(counts));
  $("read-skipped").hidden = !skipped.length;
  write("read-skipped", `Read ${counted(skipped.length, "skipped text")}`);

  fill("advice", advice.map(({ kind, answer, cost, reached }) =>
    element("div", { className: reached ? "reached" : "" },
      element("dt", {}, kind),
      element("dd", {}, element("b", {}, answer), " ", element("span", { className: "muted" }, cost)),
    ),
  ));
  showAgreement(progress);
  write("share", progress.share[0]);
  write("share-note", progress.share[1]);
  write("verdict", progress.verdict);
  showPlot(progress.found_at, progress.read);
}

function showAgreement({ agreements, conflicts }) {
  $("agreement").hidden = !agreements.length;
  write("conflicts", `${counted(conflicts.length, "conflict")} to settle`);
  fill("kappas", agreements.map(({ first, second, both, agreed, kappa }) => {
    const beyondChance = kappa === null ? "" : ` Cohen's kappa is ${kappa.toFixed(2)}.`;
    return element("li", {}, `${first} and ${second} agree on ${number(agreed)} of ${number(both)}.${beyondChance}`);
  }));
}

function leftOut({ rows, duplicates, blank, known }) {
  const parts = [duplicates ? counted(duplicates, "duplicate") : "no duplicates"];
  if (blank) parts.push(`${number(blank)} blank`);
  const decided = known ? ` Your examples decided ${counted(known, "record")}.` : "";
  return `From ${counted(rows, "row")}, with ${parts.join(" and ")}.${decided}`;
}

/** `foundAt` holds how many texts had been read when each match was found. */
function showPlot(foundAt, read) {
  const x = (texts) => PLOT.left + (PLOT.width * texts) / Math.max(read, 10);
  const y = (matches) => PLOT.bottom - (PLOT.height * matches) / Math.max(foundAt.length, 5);
  const rises = foundAt.map((at, before) => `H${x(at - 1)}L${x(at)} ${y(before + 1)}`);
  const curve = `M${x(0)} ${y(0)}${rises.join("")}H${x(read)}`;
  $("curve").setAttribute("d", curve);
  $("area").setAttribute("d", `${curve}V${y(0)}Z`);
  write("plot-found", `${counted(foundAt.length, "match", "matches")} found`);
  write("plot-read", `${counted(read, "text")} read`);
  $("plot").ariaLabel = `Plot: ${$("plot-found").textContent} in ${$("plot-read").textContent}`;
}

export function offerDownloads(names) {
  fill("downloads", names.map((name) =>
    element("button", { name, onclick: (event) => download(event.currentTarget) }, DOWNLOADS[name] ?? name),
  ));
}

/** One at a time, so that the server always has a thread free for marks. */
async function download({ name, ariaDisabled }) {
  if (ariaDisabled === "true") return;
  const disable = (state) => [...$("downloads").children].forEach((button) => (button.ariaDisabled = state));
  disable("true");
  write("download-problem", "");
  const wait = $("encoding").hidden ? "" : ", which may have to wait for the encoding";
  write("download-status", `Preparing ${name}${wait}. You can go on marking.`);
  try {
    const href = URL.createObjectURL(await (await call(`downloads/${name}`)).blob());
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    write("download-status", `Downloaded ${name}.`);
  } catch (error) {
    write("download-status", "");
    write("download-problem", error.message);
  }
  disable("false");
}
