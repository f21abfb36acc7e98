// The box that looks up keys, the choice of days, and the download.

/** @import {Board} from "./api.js" */
import { fetchExport, linkTo } from "./api.js";
import { find, setText } from "./dom.js";

const [text, first, last] = ["#text", "#first", "#last"].map((id) => /** @type {HTMLInputElement} */ (find(id)));
const download = /** @type {HTMLButtonElement} */ (find("#download"));

/** @type {Board} The controls are hidden until there is one. */
let board;

/** @param {Board} latest */
export function showControls(latest) {
  const before = board?.days;
  const { days } = (board = latest);
  find("#days").hidden = !days;
  // Only a change is written, so that a refresh does not undo typing.
  if (!days || JSON.stringify(days) === JSON.stringify(before)) return;
  Object.assign(first, { min: days.oldest, max: days.today, value: days.first ?? "" });
  Object.assign(last, { min: days.oldest, max: days.today, value: days.last ?? "" });
}

find("#lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  const kind = event.submitter?.getAttribute("value") ?? "key";
  location.hash = linkTo(board, { [kind]: encodeURIComponent(text.value.toWellFormed()) });
  find(kind === "key" ? "#traffic" : "#top").scrollIntoView({ block: "nearest" });
});

find("#days").addEventListener("submit", (event) => {
  event.preventDefault();
  const [from, to] = [first.value, last.value].filter(Boolean).sort();
  location.hash = linkTo(board, { first: from, last: to });
});

download.addEventListener("click", async () => {
  const { name, days, window } = board;
  const errorLine = find("#download-error");
  [download.disabled, errorLine.hidden] = [true, true];
  const file = await fetchExport(board);
  download.disabled = false;
  if (!(file instanceof Blob)) {
    setText("#download-error", `Nothing was saved: ${file.error || "the download broke off"}.`);
    errorLine.hidden = false;
    return;
  }
  const link = document.createElement("a");
  link.download = `${name}-${days?.first ? `${days.first}-to-${days.last}` : `last-${window}`}.csv`;
  link.href = URL.createObjectURL(file);
  link.click();
  URL.revokeObjectURL(link.href);
});
