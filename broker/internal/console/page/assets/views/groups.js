// @ts-check
// The list of groups, and one group with its members and lag.

import { get, href } from '../api.js';
import { lagChart } from '../chart.js';
import { h } from '../dom.js';
import { count, plural } from '../format.js';
import { badge, card, empty, facts, filter, heading, literal, muted, pagedTable, table, topicLink } from '../parts.js';

/** @typedef {{name: string, state: string, kind: string, coordinator: number, members: number, topics: number, lag: number, unmeasured: number}} Group */
/** @typedef {{id: string, clientId: string, host: string, partitions: number}} Member */
/** @typedef {{topic: string, partition: number, committed: number | null, end: number | null, lag: number | null, clientId: string | null}} Claim */
/** @typedef {{assignor: string, clients: Member[], page: import('../api.js').Paged<Claim>, history: import('../api.js').Point[]}} Detail */

/** @param {Group} group */
const state = ({ state }) => badge(state === 'Stable' ? 'good' : state.endsWith('Rebalance') ? 'warn' : 'plain', state);

/** @param {Group} group */
const lag = ({ lag, unmeasured }) =>
  (unmeasured ? h('span', { title: `Without ${plural(unmeasured, 'partition')} whose leader did not answer` }, `at least ${count(lag)}`) : count(lag));

/** @type {import('../parts.js').Column<Group>[]} */
export const groupColumns = [
  { title: 'Group', sort: '', cell: (g) => h('a', { class: 'name', href: href('group', { name: g.name }) }, g.name ? literal(g.name) : muted('no name')) },
  { title: 'State', cell: state },
  { title: 'Members', sort: 'members', figure: true, cell: (g) => count(g.members) },
  { title: 'Topics', figure: true, cell: (g) => count(g.topics) },
  { title: 'Coordinator', figure: true, cell: (g) => g.coordinator },
  { title: 'Lag', sort: 'lag', figure: true, cell: lag },
];

/** @type {import('../parts.js').Column<Claim>[]} */
const claimColumns = [
  { title: 'Topic', sort: '', cell: (c) => topicLink(c.topic) },
  { title: 'Partition', figure: true, cell: (c) => c.partition },
  { title: 'Client', cell: (c) => (c.clientId === null ? muted('unassigned') : h('span', { class: 'name' }, literal(c.clientId))) },
  { title: 'Committed', figure: true, cell: (c) => count(c.committed) },
  { title: 'End offset', figure: true, cell: (c) => count(c.end) },
  { title: 'Lag', sort: 'lag', figure: true, cell: (c) => count(c.lag) },
];

/** @type {import('../parts.js').Column<Member>[]} */
const memberColumns = [
  { title: 'Client', cell: (m) => h('span', { class: 'name' }, literal(m.clientId)) },
  { title: 'Host', cell: (m) => h('code', {}, m.host.replace(/^\//, '')) },
  { title: 'Member id', cell: (m) => h('code', { class: 'name' }, literal(m.id)) },
  { title: 'Partitions', figure: true, cell: (m) => count(m.partitions) },
];

/** @param {Record<string, string>} params */
export async function groups(params) {
  /** @type {import('../api.js').Paged<Group>} */
  const page = await get('groups', params);
  const none = empty('No groups to show', 'A group appears when a consumer joins it or commits an offset.');
  return [heading(['Groups ', muted(count(page.total))], filter('Filter groups')), card('', null, pagedTable(groupColumns, page, none))];
}

/** @param {Record<string, string>} params */
export async function group(params) {
  /** @type {Group & Detail} */
  const g = await get('group', params);
  return [
    heading([literal(g.name), state(g)]),
    facts([['Lag', lag(g)], ['Members', count(g.members)], ['Coordinator', `Broker ${g.coordinator}`],
      ['Protocol', literal([g.kind, g.assignor].filter(Boolean).join(', ') || '–')]]),
    h('div', { class: 'charts' }, lagChart(g.history)),
    card('Offsets', null, pagedTable(claimColumns, g.page, empty('No offsets to show', 'They appear when the group commits.'))),
    g.members > 0 && card('Members', g.members > g.clients.length && muted(`the first ${g.clients.length}`), table(memberColumns, g.clients)),
  ];
}
