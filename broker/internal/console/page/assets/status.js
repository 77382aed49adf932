// @ts-check
// The line of health at the top of every view.

import { href } from './api.js';
import { h } from './dom.js';
import { count, plural } from './format.js';

/**
 * @typedef {object} Problem
 * @property {string} summary @property {string} cause @property {string} nextStep
 * @property {string[]} [partitions] @property {number} [partitionCount]
 */
/**
 * @typedef {object} Status
 * @property {string} clusterId @property {number} self @property {string} user
 * @property {{level: string, verdict: string, problems: Problem[]}} health
 * @property {string[]} gaps @property {number} moving @property {number} paceMillis
 */

/** @param {string} level @param {string} verdict @param {import('./dom.js').Content[]} more */
const banner = (level, verdict, ...more) =>
  h('div', { class: `banner ${level}` }, h('p', { class: 'verdict', role: 'status' }, verdict), ...more);

/** @param {Problem} problem */
function explain({ summary, cause, nextStep, partitions = [], partitionCount = 0 }) {
  const unnamed = partitionCount - partitions.length;
  return h('li', {}, h('strong', {}, summary), h('p', {}, cause), h('p', {}, h('em', {}, 'Next: '), nextStep),
    partitions.length > 0 && h('p', { class: 'muted' }, partitions.join(', '), unnamed > 0 && ` and ${count(unnamed)} more`));
}

/** @param {Status} status */
export function healthBanner({ health, gaps, moving }) {
  return banner(health.level, health.verdict,
    h('span', {}, moving > 0 && h('a', { href: href('reassignments') }, `${plural(moving, 'partition')} moving`)),
    health.problems.length + gaps.length > 0 && h('details', {},
      h('summary', {}, health.problems.length ? 'Causes and next steps' : 'Some figures are missing'),
      h('ul', {}, health.problems.map(explain), gaps.map((gap) => h('li', { class: 'muted' }, gap)))));
}

/** @param {string} since When the broker last answered, if it has. */
export const lostBanner = (since) =>
  banner('lost', `This broker is not answering. ${since && `What you see is from ${since}. `}Trying again…`);
