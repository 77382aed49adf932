// @ts-check
// Partitions on their way to other brokers.

import { get } from '../api.js';
import { h } from '../dom.js';
import { bytes, plural } from '../format.js';
import { badge, card, empty, heading, muted, pagedTable, replicaChips, topicLink } from '../parts.js';

/** @typedef {{copied: number, needed: number}} Progress */
/** @typedef {Progress & {topic: string, partition: number, from: number[], to: number[], state: string}} Move */

/** @param {Progress} progress */
const bar = ({ copied, needed }) => h('span', { class: 'progress' },
  h('progress', { value: copied, max: needed || 1, 'aria-label': 'Copied' }),
  needed ? `${bytes(copied)} of ${bytes(needed)}` : muted('nothing to copy'));

/** @param {Move} move */
const route = ({ partition: id, from, to }) => [
  replicaChips({ id, replicas: from, roles: 'I'.repeat(from.length) }), muted(' → '),
  replicaChips({ id, replicas: to, roles: to.map((broker) => (from.includes(broker) ? 'I' : 'J')).join('') }),
];

/** @type {import('../parts.js').Column<Move>[]} */
const columns = [
  { title: 'Topic', cell: (m) => topicLink(m.topic) },
  { title: 'Partition', figure: true, cell: (m) => m.partition },
  { title: 'Brokers', cell: route },
  { title: 'State', cell: (m) => badge(m.state === 'running' ? 'info' : m.state === 'finished' ? 'good' : 'plain', m.state) },
  { title: 'Progress', cell: (m) => m.state !== 'cancelled' && bar(m) },
];

/** @param {Record<string, string>} params */
export async function reassignments(params) {
  /** @type {Progress & {running: number, page: import('../api.js').Paged<Move>}} */
  const moves = await get('reassignments', params);
  const none = empty('No partition is moving', ['Start a move with ', h('code', {}, 'kafka-reassign-partitions.sh'), ', and follow it here.']);
  return [
    heading(['Reassignments ', moves.running > 0 && muted(`${plural(moves.running, 'partition')} moving`)], moves.running > 1 && bar(moves)),
    card('', null, pagedTable(columns, moves.page, none)),
  ];
}
