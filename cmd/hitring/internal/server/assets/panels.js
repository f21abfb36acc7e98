// Puts a Board on the page.

/** @import {Board, Server, Tile} from "./api.js" */
import { linkTo } from "./api.js";
import { showChart } from "./chart.js";
import { find, setCurrent, setList, setText } from "./dom.js";
import { clock, compact, counted, dates, elapsed, percent, secondsBetween, span, whole } from "./format.js";
import { staleSeconds, stateOf } from "./trust.js";

/** @param {Board} board */
export function showBoard(board) {
  showCounters(board);
  setText("#settled", `Settled up to ${clock(board.overview.settled)}`);
  showTiles(board);
  showTraffic(board);
  showRanking(board);
  showServers(board.overview.servers);
}

/** @param {Board} board */
function showCounters(board) {
  const names = board.counters.includes(board.name) ? board.counters : [board.name, ...board.counters];
  const choice = /** @type {HTMLSelectElement} */ (find("#counter"));
  setText("#name", board.name);
  find("#name").hidden = names.length > 1;
  choice.hidden = names.length === 1;
  setList("#counter", "#option", names, String, (option, name) => {
    if (option.textContent !== name) option.textContent = name;
  });
  // Setting it again would move the highlight in a list that is open.
  if (choice.value !== board.name) choice.value = board.name;
}

/** @param {Board} board */
function showTiles(board) {
  setList("#tiles", "#tile", board.overview.tiles, (tile) => tile.window, (card, tile) => {
    setText("h2", `Last ${span(tile.seconds)}${board.key ? ", all keys" : ""}`, card);
    setText(".figure", tile.count === null ? "–" : (tile.count < 1e10 ? whole : compact)(tile.count), card);
    setText(".note", tileNote(tile), card);
  });
}

/** @param {Tile} tile */
function tileNote(tile) {
  if (tile.count === null) return "not settled yet";
  if (tile.slot) return `the last settled one, ${clock(tile.slot, tile.seconds)}`;
  const perSecond = tile.count / tile.seconds;
  const [rate, unit] = perSecond < 1 && tile.seconds > 60 ? [perSecond * 60, "minute"] : [perSecond, "second"];
  return `${rate < 100 ? compact(rate) : whole(Math.round(rate))} a ${unit} on average`;
}

/** @param {Board} board */
function showTraffic(board) {
  const counts = board.chart.points.map((p) => p.count);
  const step = span(board.chart.step_seconds);
  setText("#subject", board.key?.label ?? "All keys");
  find("#subject").classList.toggle("label", Boolean(board.key));
  find("#all-keys").hidden = !board.key;
  find("#all-keys").setAttribute("href", linkTo(board, { key: undefined }));
  const sum = counts.reduce((a, b) => a + b, 0);
  setText("#summary", `${counted(sum, "hit")} · ${periodOf(board)} · peak ${whole(Math.max(...counts))} per ${step}`);
  setText("#unit", `hits per ${step}${board.days?.first ? `, ${board.days.zone} time` : ""}`);
  setList("#picker", "#window", board.windows, String, (link, window) => {
    setText("span", window, link);
    link.setAttribute("href", linkTo(board, { window }));
    setCurrent(link, window === board.window);
  });
  showChart(board.chart, Boolean(board.days?.first));
}

/** @param {Board} board */
function periodOf({ days, window }) {
  return days?.first && days.last ? dates(days.first, days.last) : `last ${window}`;
}

/** @param {Board} board */
function showRanking(board) {
  const { ranking } = board;
  const keys = ranking?.keys ?? [];
  const old = ranking && secondsBetween(ranking.read, board.now) > staleSeconds;
  setText("#top-note", `${periodOf(board)}${old ? `, as of ${clock(ranking.read)}` : ""}`);
  find("#no-keys").hidden = keys.length > 0;
  setText("#no-keys", board.ranking_error ?? (ranking ? `No hits${board.match ? " on such keys" : ""} in this time.` : "Reading every key…"));
  find("#matching").hidden = !board.match;
  setText("#match", board.match?.label ?? "");
  find("#any-keys").setAttribute("href", linkTo(board, { match: undefined }));

  // Read a moment apart from the keys, the total can fall short of their sum.
  const total = Math.max(ranking?.total ?? 0, keys.reduce((sum, key) => sum + key.count, 0));
  setList("#keys", "#key", keys, (key) => key.query, (row, key) => {
    const link = find("a", row);
    link.setAttribute("href", linkTo(board, { key: key.query }));
    link.title = key.label;
    link.style.setProperty("--share", String(key.count / keys[0].count));
    setCurrent(link, key.query === board.key?.query);
    setText(".label", key.label, row);
    setText(".count", whole(key.count), row);
    setText(".share", percent(key.count / total), row);
    const line = sparkline(key.spark);
    find(".line", row).setAttribute("d", line);
    find(".area", row).setAttribute("d", line && `${line}V24H0Z`);
  });
}

/**
 * Returns a path across a box of 100 by 24, scaled from 0 to the peak.
 * @param {number[]} counts
 */
function sparkline(counts) {
  if (counts.length < 2) return "";
  const peak = Math.max(1, ...counts);
  return `M${counts.map((n, i) => `${(100 * i) / (counts.length - 1)} ${23 - (22 * n) / peak}`).join("L")}`;
}

/** @param {Server[]} servers */
function showServers(servers) {
  const sound = servers.filter((s) => stateOf(s) === "live");
  const troubled = servers.filter((s) => stateOf(s) !== "live");
  setText("#fleet-note", servers.length > 0 ? `${sound.length} of ${servers.length} up to date` : "none is writing");
  setList("#servers", "#server", [...troubled, ...sound], (s) => s.id, (row, server) => {
    row.dataset.state = stateOf(server);
    find(".self", row).hidden = !server.self;
    find(".host", row).title = `Writer ${server.id}`;
    setText(".host", server.host, row);
    setText(".state", stateOf(server), row);
    setText(".lag", elapsed(server.lag_seconds), row);
  });
}
