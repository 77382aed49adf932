// @ts-check
// The ZooKeeper tree, one znode at a time.

import { get, href } from '../api.js';
import { h } from '../dom.js';
import { bytes, bytesOf, count, moment, textOf } from '../format.js';
import { badge, card, empty, facts, filter, heading, literal, muted, noMatch, pager } from '../parts.js';

/**
 * @typedef {object} Znode
 * @property {string} path @property {import('../api.js').Field | null} data @property {boolean} redacted
 * @property {number} bytes @property {number} version @property {number} created @property {number} modified @property {string} owner
 * @property {import('../api.js').Paged<string>} children
 */

/** @param {string[]} names @param {import('../dom.js').Content} label */
const link = (names, label) => h('a', { href: href('znodes', { name: '/' + names.join('/') }) }, label);

/** @param {Record<string, string>} params */
export async function znodes({ name, q, page }) {
  /** @type {Znode} */
  const node = await get('znode', { path: name, q, page });
  const names = node.path.split('/').filter(Boolean);
  const trail = names.map((step, i) => [muted(' / '), i < names.length - 1 ? link(names.slice(0, i + 1), literal(step)) : h('span', {}, literal(step))]);
  const { children } = node;
  return [
    heading([names.length ? link([], 'Znodes') : 'Znodes', ...trail]),
    h('div', { class: 'split' },
      card(`Children (${count(children.total)})`, (q || children.total > 0) && filter('Filter'),
        children.total
          ? h('ul', { class: 'children' }, children.rows.map((child) => h('li', {}, link([...names, child], literal(child)))))
          : q ? noMatch() : empty('No children', ''),
        pager(children)),
      card('Data', h('span', {}, node.owner && badge('info', 'ephemeral'), node.redacted && badge('warn', 'secrets hidden')),
        h('div', { class: 'whole' },
          node.data?.size ? h('div', { class: 'field' }, h('pre', {}, literal(textOf(node.data)))) : muted('It holds no data.'),
          node.data && bytesOf(node.data).length < node.data.size && muted('This is only the start of its data.'),
          facts([['Size', bytes(node.bytes)], ['Version', count(node.version)], ['Created', moment(node.created)], ['Modified', moment(node.modified)], ['Session', node.owner || '–']])))),
  ];
}
