// @ts-check
// Charts of the last few minutes.

import { Widget, h, patch, svg } from './dom.js';
import { bytes, clock, compact } from './format.js';

/** @typedef {{title: string, points: [number, number][], format: (n: number) => string}} Series */

const shortestSpan = 20_000;

/** The next of 1, 2, 4, 10, 20, … whose half is round too. @param {number} n */
function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(Math.max(n, 2)));
  return ([2, 4, 6, 10].find((step) => step * power >= n) ?? 10) * power;
}

/** @extends {Widget<Series>} */
class Chart extends Widget {
  /** How far across the plot the pointer is, from 0 to 1. @type {number | undefined} */
  pointer;

  constructor() {
    super();
    this.onpointermove = this.onpointerleave = (/** @type {PointerEvent} */ event) => {
      const plot = this.querySelector('svg')?.getBoundingClientRect();
      this.pointer = plot && event.type === 'pointermove' ? (event.clientX - plot.left) / plot.width : undefined;
      this.connectedCallback();
    };
  }

  /** @param {Series} series */
  draw({ title, points, format }) {
    const end = points.at(-1)?.[0] ?? Date.now();
    const span = Math.max(shortestSpan, end - (points[0]?.[0] ?? end));
    const top = roundUp(Math.max(0, ...points.map(([, value]) => value)));
    const x = (/** @type {number} */ at) => 100 - ((end - at) / span) * 100;
    const line = points.map(([at, value]) => `${x(at)},${100 - (value / top) * 100}`).join(' ');
    const pointer = this.pointer;
    const shown = pointer === undefined ? points.at(-1)
      : points.toSorted((a, b) => Math.abs(x(a[0]) - pointer * 100) - Math.abs(x(b[0]) - pointer * 100))[0];
    patch(this,
      h('h2', {}, title),
      h('p', { class: 'reading' }, shown ? format(shown[1]) : '–',
        h('small', {}, shown ? pointer !== undefined && `at ${clock(shown[0])}` : 'measuring')),
      h('div', { class: 'plot' },
        h('div', { class: 'scale', 'aria-hidden': 'true' }, [top, top / 2, 0].map((value) => h('span', {}, format(value)))),
        svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': `${title} since ${clock(end - span)}` },
          svg('path', { class: 'grid', d: 'M0 0H100M0 50H100M0 100H100' }),
          shown && [svg('polygon', { points: `${x(points[0][0])},100 ${line} 100,100` }), svg('polyline', { points: line }),
            svg('path', { class: 'dot', d: `M${x(shown[0])} ${100 - (shown[1] / top) * 100}h0` })],
          shown && pointer !== undefined && svg('path', { class: 'pointer', d: `M${x(shown[0])} 0V100` })),
        h('div', { class: 'times', 'aria-hidden': 'true' }, h('span', {}, clock(end - span)), h('span', {}, clock(end)))));
  }
}
customElements.define('time-chart', Chart);

/**
 * @typedef {import('./api.js').Point} Point
 * @param {Point[]} history @param {string} title
 * @param {(point: Point) => number | undefined} figure @param {Series['format']} format
 */
function chart(history, title, figure, format) {
  const points = history.flatMap((point) => {
    const value = figure(point);
    return value === undefined ? [] : [/** @type {[number, number]} */ ([point.at, value])];
  });
  return new Chart().showing({ title, points, format });
}

/** @param {Point[]} history */
export const lagChart = (history) => chart(history, 'Consumer lag, in records', (point) => point.lag, compact);

/** @param {Point[]} history */
export const trafficCharts = (history) => h('div', { class: 'charts' },
  chart(history, 'Records written each second', (point) => point.rate?.records, compact),
  chart(history, 'Bytes written each second', (point) => point.rate?.bytes, bytes),
  lagChart(history));
