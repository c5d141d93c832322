// Numbers, times and names for people to read.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
// Control characters, line separators, direction overrides, and bytes that were not UTF-8.
const UNPRINTABLE = /[\p{Cc}\u2028-\u202e\u2066-\u2069\u{10ff80}-\u{10ffff}]/gu;
const SPELT = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Sent with each request, so that the times in notes and errors agree with those that are formatted here. */
export const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export function formatCount(count) {
  return count == null ? "" : count.toLocaleString("en-US");
}

export function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatSize(bytes) {
  if (bytes == null) return "";
  let power = 0;
  while (power < UNITS.length - 1 && (Math.abs(bytes) / 1024 ** power).toFixed(1) >= 1024) power++;
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${UNITS[power]}`;
}

export function exactSize(bytes) {
  return bytes == null ? null : counted(bytes, "byte");
}

export function signed(number, format) {
  return number ? (number > 0 ? "+" : "−") + format(Math.abs(number)) : "";
}

export function formatShare(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`;
}

export function formatDate(milliseconds) {
  if (milliseconds == null) return "";
  const date = new Date(milliseconds);
  return `${padded(date.getFullYear(), 4)}-${padded(date.getMonth() + 1)}-${padded(date.getDate())}`;
}

export function formatTime(milliseconds, withSeconds = false) {
  if (milliseconds == null) return "";
  const date = new Date(milliseconds);
  const clock = [date.getHours(), date.getMinutes(), ...(withSeconds ? [date.getSeconds()] : [])];
  return `${formatDate(milliseconds)} ${clock.map((part) => padded(part)).join(":")}`;
}

/** A function that formats these times, each just precisely enough to tell it from the others. */
export function distinctTimes(times) {
  const isAlone = (time, unit) =>
    times.every((other) => other === time || Math.floor(other / unit) !== Math.floor(time / unit));
  return (time) =>
    formatTime(time, !isAlone(time, 60_000)) + (isAlone(time, 1000) ? "" : `.${padded(time % 1000, 3)}`);
}

/** Spells out what would be invisible, or would reorder the text around it. */
export function printable(text) {
  return (text ?? "").replace(UNPRINTABLE, (character) => {
    const code = character.codePointAt(0);
    const isByte = code < 0x100 || code > 0xffff;
    return (
      SPELT[character] ?? (isByte ? `\\x${padded((code & 0xff).toString(16))}` : `\\u${code.toString(16)}`)
    );
  });
}

function padded(number, width = 2) {
  return String(number).padStart(width, "0");
}
