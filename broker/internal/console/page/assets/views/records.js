// @ts-check
// Browsing and searching records. Nothing is guessed about their bytes: they are
// shown as UTF-8 or as hex, as the viewer chooses.

import { Refusal, get, hereWith, href } from '../api.js';
import { h } from '../dom.js';
import { bytes, bytesOf, count, hex, hexDump, moment, plural, textOf } from '../format.js';
import { badge, card, empty, facts, failure, heading, labelled, literal, muted } from '../parts.js';

/** @typedef {import('../api.js').Field | null} Field */
/** @typedef {{partition: number, offset: number}} Position */
/**
 * @typedef {Position & {timestamp: number, state: string, codec: string, producer: number,
 *   key: Field, value: Field, headers: [Field, Field][], headerCount: number}} KafkaRecord
 */
/** @typedef {{records: KafkaRecord[], scanned: number, withheld: number, offline: number[], next: Position | null}} Reading */
/** @typedef {Record<string, string>} Params */

const previewLength = 160;

/** @type {Record<string, [Parameters<typeof badge>[0], string]>} */
const states = {
  plain: ['plain', 'Written outside any transaction'],
  committed: ['good', 'Its transaction was committed'],
  aborted: ['bad', 'Its transaction was aborted: read_committed consumers skip it'],
  unstable: ['warn', 'In or behind an open transaction: read_committed consumers wait for it'],
  'commit marker': ['plain', 'Commits a transaction; no consumer gets it'],
  'abort marker': ['plain', 'Aborts a transaction; no consumer gets it'],
};

/** @param {Field} field @param {boolean} asHex */
function preview(field, asHex) {
  if (!field?.size) return muted(field ? 'empty' : 'null');
  return asHex ? hex(bytesOf(field).subarray(0, previewLength / 2)) : literal(textOf(field).slice(0, previewLength));
}

/** @param {import('../dom.js').Content} title @param {Field} field @param {boolean} asHex */
function fieldView(title, field, asHex) {
  const shown = field ? bytesOf(field).length : 0;
  const size = !field ? 'null' : shown < field.size ? `the first ${bytes(shown)} of ${bytes(field.size)}` : bytes(field.size);
  return h('div', { class: 'field' }, h('h3', {}, title, ' ', muted(size)),
    field && shown > 0 && h('pre', { class: asHex && 'hex' }, asHex ? hexDump(bytesOf(field)) : literal(textOf(field))));
}

/** @param {KafkaRecord} r @param {boolean} asHex */
const inFull = (r, asHex) => h('div', { class: 'whole' },
  fieldView('Key', r.key, asHex), fieldView('Value', r.value, asHex),
  r.headers.map(([name, value]) => fieldView(['Header ', h('code', {}, preview(name, false))], value, asHex)),
  r.headerCount > r.headers.length && muted(`and ${plural(r.headerCount - r.headers.length, 'more header')}`),
  facts([['Timestamp', r.timestamp], ['Compression', r.codec], ['Producer id', r.producer < 0 ? 'none' : r.producer], ['State', states[r.state][1]]]));

/** @param {KafkaRecord} r @param {boolean} asHex */
function row(r, asHex) {
  const marker = r.state.endsWith('marker');
  const details = h('details', { class: `record ${r.state}` }, h('summary', {},
    h('span', { class: 'figure' }, r.partition), h('span', { class: 'figure' }, count(r.offset)), h('time', {}, moment(r.timestamp)),
    h('code', {}, !marker && preview(r.key, asHex)), h('code', {}, !marker && preview(r.value, asHex)),
    h('span', {}, r.state !== 'plain' && badge(states[r.state][0], r.state))));
  details.addEventListener('toggle', () => details.append(inFull(r, asHex)), { once: true });
  return details;
}

/** @param {Reading} reading @param {Params} params */
function results({ records, scanned, withheld, offline, next }, params) {
  const newest = !params.from || params.from === 'newest';
  if (newest) records.sort((a, b) => (params.partition ? 0 : b.timestamp - a.timestamp) || b.offset - a.offset);
  const notes = [
    params.q ? `${plural(records.length, 'record')} found among ${count(scanned)}.` : `${plural(records.length, 'record')}.`,
    params.q && newest && 'A search of the newest covers the last 10,000 offsets of each partition.',
    withheld > 0 && `${count(withheld)} more, aborted or not yet stable, are left out: read_uncommitted shows them.`,
    offline.length > 0 && `No leader for partition ${offline.join(', ')}.`,
  ];
  const titles = ['Partition', 'Offset', 'Time', 'Key', 'Value', ''];
  const hint = next ? 'This reading met its limit. Read on to see more.' : 'Nothing from here to the end of the log fits what you asked for.';
  return [
    records.length
      ? h('div', { class: 'scroll' }, h('div', { class: 'records' },
        h('div', { class: 'titles' }, titles.map((title, i) => h('span', { class: i < 2 && 'figure' }, title))),
        records.map((record) => row(record, params.as === 'hex'))))
      : empty('No records', hint),
    h('div', { class: 'pager' }, h('span', { class: 'muted', role: 'status' }, notes.filter(Boolean).join(' ')),
      next && h('a', { class: 'button', href: hereWith({ nextPartition: next.partition, nextOffset: next.offset < 0 ? null : next.offset }) }, 'Read on')),
  ];
}

/** @param {Params} params @param {string[]} topics */
function form(params, topics) {
  /** @param {string} name @param {import('../dom.js').Attributes} attributes */
  const input = (name, attributes) => h('input', { name, value: params[name], autocomplete: 'off', ...attributes });
  /** @param {string} name @param {Record<string, string>} choices */
  const select = (name, choices) =>
    h('select', { name }, Object.entries(choices).map(([value, text]) => h('option', { value, selected: value === params[name] }, text)));
  const element = h('form', { class: 'query' },
    labelled('Topic', input('topic', { list: 'topics', required: true, spellcheck: 'false' })),
    h('datalist', { id: 'topics' }, topics.map((name) => h('option', { value: name }))),
    labelled('Partition', input('partition', { type: 'number', min: 0, placeholder: 'all' })),
    labelled('From', select('from', { newest: 'Newest', oldest: 'Oldest', offset: 'An offset', time: 'A time' })),
    labelled('Offset', input('offset', { type: 'number', min: 0 })),
    labelled('Time', input('time', { type: 'datetime-local', step: 1 })),
    labelled('Containing', input('q', { type: 'search', maxlength: 256, placeholder: 'text in key, value or headers' })),
    labelled('Isolation', select('uncommitted', { '': 'read_committed', true: 'read_uncommitted' })),
    labelled('Show as', select('as', { '': 'Text', hex: 'Hex' })),
    h('button', { class: 'primary' }, 'Read'));
  element.onsubmit = (event) => {
    event.preventDefault();
    history.pushState(null, '', href('records', /** @type {Params} */ (Object.fromEntries(new FormData(element)))));
    dispatchEvent(new HashChangeEvent('hashchange')); // Also when the address is as it was.
  };
  return element;
}

let readings = 0;

/** @param {Params} params */
async function read(params) {
  const at = params.from === 'time' ? new Date(params.time).getTime() : params.offset;
  try {
    return results(await get('records', { ...params, at }), params);
  } catch (error) {
    if (error instanceof Refusal) return failure(error);
    throw error;
  }
}

/** @param {Params} params */
export async function records(params) {
  /** @type {import('../api.js').Paged<{name: string}>} */
  const topics = await get('topics', { sort: 'bytes' });
  const found = params.topic ? await read(params) : empty('Choose a topic', 'Read its newest records, start at an offset or a time, or search for a text.');
  // An id of its own has each reading replace the last, instead of being patched into it.
  return [heading('Records'), form(params, topics.rows.map((topic) => topic.name)), card('', null, h('div', { id: `reading-${++readings}` }, found))];
}
