// The page's one request, and the token that it may need.

/**
 * @typedef {{label: string, query: string}} KeyName
 * @typedef {{time: string, count: number, partial: boolean}} Point
 * @typedef {{step_seconds: number, points: Point[]}} Series
 * @typedef {{window: string, seconds: number, count: ?number, slot?: string}} Tile
 * @typedef {{id: string, host: string, self: boolean, live: boolean, flushed: string,
 *   lag_seconds: number, flush_interval_seconds: number}} Server
 * @typedef {{read: string, settled: string, tiles: Tile[], servers: Server[], missing: number}} Overview
 * @typedef {KeyName & {count: number, spark: number[]}} RankedKey
 * @typedef {{read: string, total: number, keys: RankedKey[]}} Ranking
 * @typedef {{name: string, counters: string[], windows: string[], window: string, key?: KeyName, now: string,
 *   overview: Overview, chart: Series, ranking?: Ranking, ranking_error?: string}} Board
 * @typedef {{status: number, error: string}} Failure A status of 0 is no answer at all.
 */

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
 * @param {string} query
 * @returns {Promise<Board | Failure>}
 */
export async function fetchBoard(query) {
  try {
    const response = await fetch(`v1/dashboard?${query}`, {
      headers: hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(tokenItem)}` } : {},
      signal: AbortSignal.timeout(timeoutMs),
    });
    const body = await response.json();
    return response.ok ? body : { status: response.status, error: String(body.error) };
  } catch {
    return { status: 0, error: "" };
  }
}

/**
 * The fragment holds the view as the query that fetches it, so Back works and a
 * view can be sent to a colleague.
 * @param {Board} board
 * @param {string} window
 * @param {KeyName} [key]
 */
export function linkTo(board, window, key) {
  const counter = board.counters.length > 1 ? `counter=${encodeURIComponent(board.name)}&` : "";
  return `#${counter}window=${window}${key ? `&key=${key.query}` : ""}`;
}
