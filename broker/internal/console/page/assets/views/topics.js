// @ts-check
// The list of topics, and one topic with its partitions.

import { get, href } from '../api.js';
import { trafficCharts } from '../chart.js';
import { h } from '../dom.js';
import { bytes, compact, count, plural } from '../format.js';
import { badge, card, empty, facts, filter, heading, legend, muted, pagedTable, replicaChips, table, topicLink } from '../parts.js';
import { groupColumns } from './groups.js';

/** @typedef {import('../api.js').Rate} Rate */
/** @typedef {{name: string, internal: boolean, partitions: number, replicas: number, ailing: number, bytes: number, rate: Rate}} Topic */
/** @typedef {import('../api.js').Placement & {leaderEpoch: number, start: number | null, end: number | null, bytes: number, rate: Rate}} Partition */
/**
 * @typedef {object} Detail
 * @property {string} id @property {boolean} readable @property {Record<string, string> | null} settings
 * @property {import('../api.js').Paged<Partition>} page
 * @property {import('./groups.js').Group[]} groups @property {import('../api.js').Point[]} history
 */

export const noTopics = () => empty('No topics to show', ['Create one with ', h('code', {}, 'kafka-topics.sh --create'), ', and it appears here.']);

/** @param {Topic} topic */
const state = (topic) => (topic.ailing ? badge('warn', `${plural(topic.ailing, 'partition')} out of sync`) : badge('good', 'in sync'));

/** @type {import('../parts.js').Column<Topic>[]} */
const topicColumns = [
  { title: 'Topic', sort: '', cell: (t) => [topicLink(t.name), t.internal && badge('plain', 'internal')] },
  { title: 'State', sort: 'ailing', cell: state },
  { title: 'Partitions', sort: 'partitions', figure: true, cell: (t) => count(t.partitions) },
  { title: 'Replicas', figure: true, cell: (t) => t.replicas },
  { title: 'Records/s', sort: 'records', figure: true, cell: (t) => compact(t.rate.records) },
  { title: 'Size', sort: 'bytes', figure: true, cell: (t) => bytes(t.bytes) },
];

/** @param {Record<string, string>} params */
export async function topics(params) {
  /** @type {import('../api.js').Paged<Topic>} */
  const page = await get('topics', params);
  return [heading(['Topics ', muted(count(page.total))], filter('Filter topics')), card('', null, pagedTable(topicColumns, page, noTopics()))];
}

/** @param {Topic & Detail} topic @returns {import('../parts.js').Column<Partition>[]} */
const partitionColumns = ({ name, readable }) => [
  {
    title: 'Partition',
    cell: (p) => (readable ? h('a', { href: href('records', { topic: name, partition: p.id }), title: 'Browse its records' }, p.id) : p.id),
  },
  { title: 'Replicas', cell: (p) => [replicaChips(p), !p.roles.includes('L') && badge('bad', 'no leader')] },
  { title: 'Leader epoch', figure: true, cell: (p) => count(p.leaderEpoch) },
  { title: 'First offset', figure: true, cell: (p) => count(p.start) },
  { title: 'End offset', figure: true, cell: (p) => count(p.end) },
  { title: 'Records/s', figure: true, cell: (p) => (p.end === null ? '–' : compact(p.rate.records)) },
  { title: 'Size', figure: true, cell: (p) => (p.end === null ? '–' : bytes(p.bytes)) },
];

/** @param {Record<string, string>} params */
export async function topic(params) {
  /** @type {Topic & Detail} */
  const t = await get('topic', params);
  const settings = Object.entries(t.settings ?? {});
  return [
    heading([t.name, state(t)], t.readable && h('a', { class: 'button primary', href: href('records', { topic: t.name }) }, 'Browse records')),
    facts([['Partitions', count(t.partitions)], ['Replicas', t.replicas], ['Size', bytes(t.bytes)], ['Id', h('code', {}, t.id)]]),
    trafficCharts(t.history),
    card('Partitions', legend(), pagedTable(partitionColumns(t), t.page, empty('No partitions yet', 'The controller is creating them.'))),
    t.groups.length > 0 && card('Groups that read it', null, table(groupColumns.map((column) => ({ ...column, sort: undefined })), t.groups)),
    settings.length > 0 && card('Settings of its own', null, table([
      { title: 'Setting', cell: ([name]) => h('code', {}, name) },
      { title: 'Value', cell: ([, value]) => h('code', { class: 'name' }, value) },
    ], settings)),
  ];
}
