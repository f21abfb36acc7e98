// The page's requests, and the token that they may need.

/**
 * @typedef {{label: string, query: string}} KeyName
 * @typedef {{time: string, count: number, partial: boolean}} Point
 * @typedef {{step_seconds: number, points: Point[]}} Series
 * @typedef {{window: string, seconds: number, count: ?number, slot?: string}} Tile
 * @typedef {{id: string, host: string, self: boolean, live: boolean, flushed: string,
 *   lag_seconds: number, flush_interval_seconds: number}} Server
 * @typedef {{read: string, settled: string, tiles: Tile[], servers: Server[], missing: number,
 *   evicting: boolean, degraded: number, degraded_at?: string}} Overview
 * @typedef {KeyName & {count: number, spark: number[]}} RankedKey
 * @typedef {{read: string, total: number, keys: RankedKey[]}} Ranking
 * @typedef {{zone: string, oldest: string, today: string, first?: string, last?: string}} Days
 * @typedef {{name: string, counters: string[], windows: string[], window?: string, days?: Days, key?: KeyName,
 *   match?: KeyName, export: string, now: string, overview: Overview, chart: Series, ranking?: Ranking,
 *   ranking_error?: string}} Board
 * @typedef {{status: number, error: string}} Failure A status of 0 is no answer at all.
 */

import { localZone } from "./format.js";

const tokenItem = "hitring-token";

/** Longer than the server waits for Redis, so that it can say what is wrong. */
const timeoutMs = 8000;

/** @param {string} token */
export function keepToken(token) {
  sessionStorage.setItem(tokenItem, token);
}

export function hasToken() {
  return sessionStorage.getItem(tokenItem) !== null;
}

/**
 * @template T
 * @param {string} target
 * @param {(response: Response) => Promise<T>} read
 * @param {AbortSignal} [signal]
 * @returns {Promise<T | Failure>}
 */
async function get(target, read, signal) {
  try {
    const headers = new Headers(hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(tokenItem)}` } : {});
    const response = await fetch(target, { headers, signal });
    return response.ok ? await read(response) : { status: response.status, error: String((await response.json()).error) };
  } catch {
    return { status: 0, error: "" };
  }
}

/**
 * @param {string} view
 * @returns {Promise<Board | Failure>}
 */
export function fetchBoard(view) {
  const zone = new URLSearchParams(view).has("zone") ? "" : `&zone=${encodeURIComponent(localZone)}`;
  return get(`v1/dashboard?${view}${zone}`, (response) => response.json(), AbortSignal.timeout(timeoutMs));
}

/**
 * A file that is cut short is a Failure.
 * @param {Board} board
 */
export function fetchExport(board) {
  return get(`v1/export?${board.export}`, (response) => response.blob());
}

/**
 * Links to the board's view with some changes, which are percent-encoded or else undefined.
 * The fragment holds the view as the query that fetches it, so Back works and a
 * view can be sent to a colleague.
 * @param {Board} board
 * @param {{window?: string, first?: string, last?: string, key?: string, match?: string}} changes
 */
export function linkTo(board, changes) {
  const chosenDays = { first: board.days?.first, last: board.days?.last };
  const zone = new URLSearchParams(location.hash.slice(1)).get("zone");
  const view = {
    counter: board.counters.length > 1 ? encodeURIComponent(board.name) : undefined,
    ...(changes.window || changes.first ? {} : board.window ? { window: board.window } : chosenDays),
    zone: zone && encodeURIComponent(zone),
    key: board.key?.query,
    match: board.match?.query,
    ...changes,
  };
  return `#${Object.entries(view).filter(([, value]) => value).map((pair) => pair.join("=")).join("&")}`;
}
