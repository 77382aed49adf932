// @ts-check
// The cluster at a glance: traffic, brokers, and the replica map.

import { get } from '../api.js';
import { trafficCharts } from '../chart.js';
import { h } from '../dom.js';
import { bytes, compact, count, plural } from '../format.js';
import { ReplicaMap } from '../map.js';
import { badge, card, filter, muted, noMatch, table } from '../parts.js';
import { noTopics } from './topics.js';

/**
 * @typedef {object} Broker
 * @property {number} id @property {boolean} live @property {boolean} silent @property {boolean} controller
 * @property {string} rack @property {string[]} endpoints @property {number} leaders @property {number} replicas
 * @property {number} bytes @property {import('../api.js').Rate} rate
 */
/** @typedef {{brokers: Broker[], topics: number, partitions: number, groups: number, history: import('../api.js').Point[]}} Overview */

/** @param {Broker} broker */
const answers = (broker) => broker.live && !broker.silent;

/** @type {import('../parts.js').Column<Broker>[]} */
const columns = [
  { title: 'Broker', cell: (b) => h('strong', {}, b.id) },
  {
    title: 'State',
    cell: (b) => [
      answers(b) ? badge('good', 'up') : b.live ? badge('warn', 'not answering') : badge('bad', 'down'),
      b.controller && badge('info', 'controller'),
    ],
  },
  { title: 'Address', cell: (b) => [b.endpoints.map((endpoint) => h('code', {}, endpoint)), b.rack && muted(`rack ${b.rack}`)] },
  { title: 'Leads', figure: true, cell: (b) => count(b.leaders) },
  { title: 'Replicas', figure: true, cell: (b) => count(b.replicas) },
  { title: 'Records/s', figure: true, cell: (b) => (answers(b) ? compact(b.rate.records) : '–') },
  { title: 'On disk', figure: true, cell: (b) => (answers(b) ? bytes(b.bytes) : '–') },
];

/** @param {Record<string, string>} params */
export async function overview({ q }) {
  /** @type {[Overview, import('../map.js').MappedTopic[]]} */
  const [cluster, topics] = await Promise.all([get('overview'), get('map', { q })]);
  const totals = [plural(cluster.topics, 'topic'), plural(cluster.partitions, 'partition'), plural(cluster.groups, 'group')];
  const addressed = cluster.brokers.some((broker) => broker.endpoints.length > 0 || broker.rack);
  return [
    h('h1', { class: 'unseen' }, 'Overview'),
    trafficCharts(cluster.history),
    card('Brokers', muted(totals.join(' · ')), table(columns.filter(({ title }) => addressed || title !== 'Address'), cluster.brokers)),
    card('Replicas', filter('Filter by topic'), topics.length ? new ReplicaMap().showing(topics) : q ? noMatch() : noTopics()),
  ];
}
