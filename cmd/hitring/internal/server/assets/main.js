// Polls the server once a second while the page is in view.

/** @import {Board, Failure} from "./api.js" */
import { fetchBoard, hasToken, keepToken } from "./api.js";
import { showControls } from "./controls.js";
import { find } from "./dom.js";
import { showBoard } from "./panels.js";
import { showLocked, showTrust } from "./trust.js";

const pollMs = 1000;

/** Polls come this far into a second, when the fleet has flushed the one before. */
const afterFlushMs = 150;

const login = find("#login");
const tokenInput = /** @type {HTMLInputElement} */ (find("#token"));

/** @type {?Board} */
let board = null;
let arrivedAt = 0;
/** @type {?Failure} */
let failure = null;
/** Numbers the requests, so that an answer which was overtaken is ignored. */
let latest = 0;
let timer = 0;

async function poll() {
  clearTimeout(timer);
  const request = ++latest;
  const answer = await fetchBoard(location.hash.slice(1));
  if (request !== latest) return;

  failure = "status" in answer ? answer : null;
  if (failure?.status === 401) return askForToken();
  // A link to a counter or a view that this server does not have.
  if ((failure?.status === 400 || failure?.status === 404) && location.hash) return location.replace("#");
  login.hidden = true;
  let delay = pollMs;
  if (!("status" in answer)) {
    [board, arrivedAt] = [answer, Date.now()];
    find("main").hidden = false;
    showBoard(board);
    showControls(board);
    delay = pollMs + afterFlushMs - (Date.parse(board.now) % pollMs);
  }
  judge();
  timer = setTimeout(pollIfVisible, delay);
}

function pollIfVisible() {
  if (!document.hidden) poll();
}

function judge() {
  if (login.hidden && !document.hidden) showTrust(board, (Date.now() - arrivedAt) / 1000, failure);
}

function askForToken() {
  showLocked();
  find("main").hidden = true;
  find("#login-error").hidden = !hasToken();
  login.hidden = false;
  tokenInput.focus();
}

login.addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(tokenInput.value.trim());
  tokenInput.value = "";
  poll();
});
find("#counter").addEventListener("change", (event) => {
  location.hash = `counter=${encodeURIComponent(/** @type {HTMLSelectElement} */ (event.target).value)}`;
});
find("#keys").addEventListener("click", () => find("#traffic").scrollIntoView({ block: "nearest" }));
addEventListener("hashchange", poll);
document.addEventListener("visibilitychange", pollIfVisible);
setInterval(judge, pollMs); // a request that hangs must not leave old numbers looking live
poll();
