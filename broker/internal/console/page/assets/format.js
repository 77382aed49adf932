// @ts-check
// Figures and bytes as people read them.

const whole = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

/** @param {number | null} n */
export const count = (n) => (n === null ? '–' : whole.format(n));

/** @param {number} n */
export const compact = (n) => short.format(n < 10 ? Math.round(n * 10) / 10 : Math.round(n));

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {number} n */
export function bytes(n) {
  const units = ['B', 'kB', 'MB', 'GB', 'TB', 'PB'];
  let unit = 0;
  for (; n >= 999.5 && unit < units.length - 1; unit++) n /= 1000;
  return `${unit ? Number(n.toPrecision(3)) : Math.round(n)} ${units[unit]}`;
}

/** A moment in the viewer's time zone, as 2025-01-31 23:59:59.999. @param {number} millis */
export function moment(millis) {
  const local = new Date(millis - new Date(millis).getTimezoneOffset() * 60_000);
  return millis < 0 || isNaN(local.getTime()) ? '–' : local.toISOString().replace('T', ' ').slice(0, -1);
}

/** @param {number} millis */
export const clock = (millis) => moment(millis).slice(11, 19);

/** @param {import('./api.js').Field} field */
export const bytesOf = (field) => Uint8Array.from(atob(field.start), (c) => c.charCodeAt(0));

/** @param {import('./api.js').Field} field */
export const textOf = (field) => new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytesOf(field));

/** @param {Uint8Array} data */
export const hex = (data) => Array.from(data, (byte) => byte.toString(16).padStart(2, '0')).join(' ');

/** Sixteen bytes to a line, as hexdump -C has them. @param {Uint8Array} data */
export function hexDump(data) {
  return Array.from({ length: Math.ceil(data.length / 16) }, (_, line) => {
    const row = data.subarray(line * 16, line * 16 + 16);
    const letters = String.fromCharCode(...row).replace(/[^ -~]/g, '.');
    return `${(line * 16).toString(16).padStart(4, '0')}  ${hex(row).padEnd(47)}  ${letters}`;
  }).join('\n');
}
