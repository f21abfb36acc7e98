// Numbers and times as the viewer's locale writes them.

export const whole = new Intl.NumberFormat().format;
export const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 }).format;
export const percent = new Intl.NumberFormat(undefined, { style: "percent", minimumFractionDigits: 1 }).format;

export const localZone = new Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @type {[string, number][]} */
const units = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

/**
 * @param {number} n
 * @param {string} noun
 */
export function counted(n, noun) {
  return `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
}

/**
 * Names an exact length of time, to follow "last" or "per": "minute", "90 seconds".
 * @param {number} seconds
 */
export function span(seconds) {
  const [unit, size] = units.find(([, size]) => seconds % size === 0) ?? ["second", 1];
  return seconds === size ? unit : counted(seconds / size, unit);
}

/**
 * Rounds a length of time: "0.4 s", "75 s", "3 min".
 * @param {number} seconds
 */
export function elapsed(seconds) {
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/**
 * @param {string} from
 * @param {string} to
 */
export function secondsBetween(from, to) {
  return (Date.parse(to) - Date.parse(from)) / 1000;
}

/**
 * Writes a time in the viewer's zone.
 * @param {string} time
 * @param {number} [stepSeconds]
 */
export function clock(time, stepSeconds = 1) {
  return wallClock(wallSeconds(time, false), stepSeconds);
}

/**
 * Writes wallSeconds with the detail that suits steps of the given length.
 * @param {number} seconds
 * @param {number} stepSeconds
 */
export function wallClock(seconds, stepSeconds) {
  /** @type {Intl.DateTimeFormatOptions} */
  const parts = stepSeconds < 86400 ? { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } : {};
  if (stepSeconds < 60) parts.second = "2-digit";
  if (stepSeconds >= 3600) Object.assign(parts, { month: "short", day: "numeric" });
  return new Date(seconds * 1000).toLocaleString(undefined, { ...parts, timeZone: "UTC" });
}

/**
 * Returns the Unix seconds at which a clock in UTC reads as the time does: in its own
 * offset if it is of a range of days, and otherwise in the viewer's zone.
 * @param {string} time
 * @param {boolean} ownOffset
 */
export function wallSeconds(time, ownOffset) {
  if (ownOffset) return Date.parse(`${time.slice(0, 19)}Z`) / 1000;
  return Date.parse(time) / 1000 - new Date(time).getTimezoneOffset() * 60;
}

/**
 * Writes days that are given as 2027-03-14.
 * @param {string} first
 * @param {string} last
 */
export function dates(first, last) {
  return new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" }).formatRange(new Date(first), new Date(last));
}
