// Whether the numbers can be trusted, and the words that say so.

/** @import {Board, Failure, Overview, Server} from "./api.js" */
import { find, setText } from "./dom.js";
import { clock, counted, secondsBetween } from "./format.js";

/** @typedef {"live" | "behind" | "silent"} ServerState */

/** Numbers older than this are stale, even if no request has failed yet. */
export const staleSeconds = 5;

/** For how long a decision without Redis is news. */
const degradedSeconds = 900;

/**
 * @param {Server} server
 * @returns {ServerState}
 */
export function stateOf(server) {
  if (!server.live) return "silent";
  return server.lag_seconds > 2 * server.flush_interval_seconds + 3 ? "behind" : "live";
}

/**
 * Returns a sentence for each reason why the counts may be too low.
 * @param {Overview} overview
 */
function doubts(overview) {
  const found = [];
  for (const [state, trouble] of [["silent", "fell silent without a last flush"], ["behind", "fell behind with flushing"]]) {
    const servers = overview.servers.filter((s) => stateOf(s) === state);
    if (servers.length === 0) continue;
    const who = servers.length === 1 ? servers[0].host : counted(servers.length, "server");
    const { flushed } = servers.reduce((a, b) => (a.lag_seconds >= b.lag_seconds ? a : b));
    found.push(`${who} ${trouble}, so hits since ${clock(flushed)} may be missing.`);
  }
  if (overview.missing > 0) found.push(`${counted(overview.missing, "hit")} that this server took got lost since it started.`);
  return found;
}

/**
 * Returns a sentence for each trouble that need not have changed the counts.
 * @param {Overview} overview
 */
function risks({ evicting, degraded, degraded_at, read }) {
  const found = [];
  if (evicting) found.push("Redis evicts keys when its memory is full, so counts can vanish. Set its maxmemory-policy to noeviction.");
  if (degraded_at && secondsBetween(degraded_at, read) < degradedSeconds) {
    found.push(`This server made ${counted(degraded, "decision")} without Redis, the last at ${clock(degraded_at)}, so limits were not exact.`);
  }
  return found;
}

/** @param {?Failure} failure */
function causeOf(failure) {
  if (!failure) return "No refresh has come through.";
  if (failure.status === 0) return "The hitring server does not answer.";
  return `${failure.error}.`;
}

/**
 * @param {?Board} board The last that arrived.
 * @param {number} heldSeconds How long ago it did.
 * @param {?Failure} failure Why the latest request failed, if it did.
 */
export function showTrust(board, heldSeconds, failure) {
  if (!board) {
    if (failure) announce("stale", "Offline", "There are no numbers to show", causeOf(failure));
    return;
  }
  const age = heldSeconds + secondsBetween(board.overview.read, board.now);
  const [reasons, cautions] = [doubts(board.overview), risks(board.overview)];
  if (failure || age > staleSeconds) {
    announce("stale", "Stale", `These numbers are stale: they are from ${clock(board.overview.read)}`, causeOf(failure));
  } else if (reasons.length > 0) {
    announce("doubtful", "Incomplete", "These numbers may be too low", [...reasons, ...cautions].join(" "));
  } else if (cautions.length > 0) {
    announce("doubtful", "Warning", "Redis needs attention", cautions.join(" "));
  } else {
    announce("live", "Live");
  }
}

/** Shows that the page waits for a token, which is no fault. */
export function showLocked() {
  announce("locked", "Locked");
}

/**
 * @param {"live" | "doubtful" | "stale" | "locked"} trust
 * @param {string} status
 * @param {string} [title]
 * @param {string} [text]
 */
function announce(trust, status, title = "", text = "") {
  document.body.dataset.trust = trust;
  find("#warning").hidden = title === "";
  setText("#status", status);
  setText("#warning-title", title);
  setText("#warning-text", text);
  document.title = [title && status, find("#name").textContent, "hitring"].filter(Boolean).join(" · ");
}
