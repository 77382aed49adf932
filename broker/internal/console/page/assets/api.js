// @ts-check
// The broker's routes, and the page's own address, which holds all its state.

/** @typedef {Record<string, string | number | null | undefined>} Params */
/** @typedef {{records: number, bytes: number}} Rate */
/** @typedef {{at: number, rate: Rate | null, lag: number}} Point */
/** @typedef {{id: number, replicas: number[], roles: string}} Placement */
/** @typedef {{start: string, size: number}} Field Its start is in Base64. */
/**
 * @template Row
 * @typedef {{rows: Row[], total: number, first: number, size: number}} Paged
 */

/** A Refusal is an error that the broker sent. */
export class Refusal extends Error {
  /** @param {number} status @param {string} reason */
  constructor(status, reason) {
    super(reason.charAt(0).toUpperCase() + reason.slice(1) + '.');
    this.status = status;
  }
}

const patience = 20_000;

/** What the broker gave at the login. Only pages of this very origin can read it. */
export const session = () => localStorage.getItem('session') ?? '';

/** @param {string} given */
export const keepSession = (given) => localStorage.setItem('session', given);

/** @param {Params} params */
function queryOf(params) {
  const given = Object.entries(params).filter(([, value]) => value || value === 0);
  return given.length ? '?' + new URLSearchParams(given.map(([name, value]) => [name, String(value)])) : '';
}

/** @param {string} url @param {RequestInit} request */
async function call(url, request) {
  const headers = { 'Klamm-Session': session() };
  const response = await fetch('api/' + url, { ...request, headers, signal: AbortSignal.timeout(patience) });
  if (response.ok) return response.json();
  const json = response.headers.get('Content-Type') === 'application/json';
  throw new Refusal(response.status, json ? (await response.json()).error : `the broker answered ${response.status}`);
}

/** @param {string} route @param {Params} params */
export const get = (route, params = {}) => call(route + queryOf(params), {});

/** @param {string} route @param {Record<string, string>} fields */
export const post = (route, fields = {}) => call(route, { method: 'POST', body: new URLSearchParams(fields) });

/** @param {string} view @param {Params} params */
export const href = (view, params = {}) => `#/${view}${queryOf(params)}`;

/** @returns {{view: string, params: Record<string, string>}} */
export function here() {
  const [, view, query] = /** @type {string[]} */ (location.hash.match(/^#?\/?([^?]*)(.*)$/s));
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

/** The address of this view with some parameters changed. @param {Params} changes */
export const hereWith = (changes) => href(here().view, { ...here().params, ...changes });
