// @ts-check
// The pieces of which the views are made.

import { here, hereWith, href } from './api.js';
import { h } from './dom.js';
import { count, hex } from './format.js';

/** @typedef {import('./dom.js').Content} Content */
/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Content} cell
 * @property {boolean} [figure] Set right, with digits of one width.
 * @property {string} [sort] The route's name for the order by this column.
 */

/** @param {Content} title @param {Content[]} beside */
export const heading = (title, ...beside) => h('div', { class: 'heading' }, h('h1', {}, title), ...beside);

/** @param {string} title @param {Content} beside @param {Content[]} content */
export const card = (title, beside, ...content) =>
  h('section', { class: 'card' }, title && h('div', { class: 'heading' }, h('h2', {}, title), beside), ...content);

/** @param {string} title @param {Content} hint */
export const empty = (title, hint) => h('div', { class: 'empty' }, h('strong', {}, title), h('p', {}, hint));

/** @param {unknown} error */
export const failure = (error) =>
  h('div', { class: 'empty', role: 'alert' }, h('strong', {}, 'This cannot be shown'), h('p', {}, error instanceof Error && error.message));

/** @param {'good' | 'warn' | 'bad' | 'info' | 'plain'} tone @param {Content} text */
export const badge = (tone, text) => h('span', { class: `badge ${tone}` }, text);

/** @param {Content} text */
export const muted = (text) => h('span', { class: 'muted' }, text);

/** @param {[string, Content][]} pairs */
export const facts = (pairs) =>
  h('dl', { class: 'facts' }, pairs.map(([term, value]) => h('div', {}, h('dt', {}, term), h('dd', {}, value))));

/** A search box that sets the parameter q as one types. @param {string} label */
export const filter = (label) =>
  h('input', { id: 'filter', type: 'search', placeholder: label, 'aria-label': label, value: here().params.q, autocomplete: 'off' });

/** @param {string} label @param {HTMLElement} control */
export const labelled = (label, control) => h('label', { class: `for-${control.getAttribute('name')}` }, h('span', {}, label), control);

/** @param {string} name */
export const topicLink = (name) => h('a', { class: 'name', href: href('topic', { name }) }, name);

/**
 * Someone's text, with the characters that are invisible, or that would reorder
 * their neighbours, spelled out in hex.
 * @param {string} text
 */
export const literal = (text) =>
  text.split(/((?:[^\P{Cc}\t\n]|\p{Bidi_Control})+)/u).map((piece, i) =>
    i % 2 ? h('span', { class: 'escape' }, hex(new TextEncoder().encode(piece))) : piece);

/** What each letter of a placement's roles means. @type {Record<string, string>} */
export const roles = { L: 'leader', I: 'in sync', J: 'joining', B: 'behind', X: 'offline' };

/** @param {import('./api.js').Placement} placement */
export const replicaChips = (placement) =>
  h('span', { class: 'chips' }, placement.replicas.map((broker, i) => {
    const role = placement.roles[i];
    return h('span', { class: `chip role-${role}`, title: roles[role] }, broker, h('span', { class: 'unseen' }, ` ${roles[role]} `));
  }));

export const legend = () =>
  h('ul', { class: 'legend' }, Object.entries(roles).map(([role, name]) => h('li', {}, h('i', { class: `role-${role}` }), name)));

/**
 * @template Row
 * @param {Column<Row>[]} columns @param {Row[]} rows
 */
export function table(columns, rows) {
  const sorted = here().params.sort ?? '';
  const heads = columns.map(({ title, figure, sort }) =>
    h('th', { scope: 'col', class: figure && 'figure', 'aria-sort': sort === sorted && (sort ? 'descending' : 'ascending') },
      sort === undefined ? title : h('a', { href: hereWith({ sort, page: null }) }, title)));
  const body = rows.map((row) => h('tr', {}, columns.map(({ cell, figure }) => h('td', { class: figure && 'figure' }, cell(row)))));
  return h('div', { class: 'scroll' }, h('table', {}, h('thead', {}, h('tr', {}, heads)), h('tbody', {}, body)));
}

/** @param {import('./api.js').Paged<unknown>} page */
export function pager({ rows, total, first, size }) {
  /** @param {string} label @param {number} to */
  const step = (label, to) => {
    const exists = to >= 0 && to < total;
    return h('a', { class: 'button', href: hereWith({ page: (exists ? to : first) / size + 1 }), 'aria-disabled': !exists && 'true' }, label);
  };
  return total > size && h('nav', { class: 'pager', 'aria-label': 'Pages' },
    muted(`${count(first + 1)}–${count(first + rows.length)} of ${count(total)}`),
    step('Previous', first - size), step('Next', first + size));
}

/**
 * A table of one page, or else why it is empty.
 * @template Row
 * @param {Column<Row>[]} columns @param {import('./api.js').Paged<Row>} page @param {Node} ifNone
 */
export function pagedTable(columns, page, ifNone) {
  if (page.total) return [table(columns, page.rows), pager(page)];
  return [here().params.q ? noMatch() : ifNone];
}

export const noMatch = () => empty('Nothing matches', `No name here has “${here().params.q}” in it.`);
