// @ts-check
// The replica map: a field of squares for each broker, one square for each
// replica. It is drawn on canvases, since there may be tens of thousands.

import { href } from './api.js';
import { Widget, h, patch } from './dom.js';
import { plural } from './format.js';
import { legend, muted, replicaChips, roles } from './parts.js';

/** @typedef {{name: string, partitions: import('./api.js').Placement[]}} MappedTopic */
/** @typedef {{topic: string, placement: import('./api.js').Placement, role: string}} Square */
/** @typedef {{broker: number, squares: (Square | null)[]}} Lane A null is the gap between two topics. */

/** The distances between squares, of which the largest that fits is used. */
const pitches = [22, 17, 13, 9, 7, 5];
const laneHeight = 52;
/** With more topics than this, gaps between them would be noise. */
const mostTopicsWithGaps = 60;

/** @param {MappedTopic[]} topics */
function lanesOf(topics) {
  /** @type {Map<number, Lane['squares']>} */
  const lanes = new Map();
  for (const { name, partitions } of topics) {
    for (const placement of partitions) {
      placement.replicas.forEach((broker, i) => {
        const squares = lanes.get(broker) ?? [];
        if (topics.length <= mostTopicsWithGaps && squares.length && squares.at(-1)?.topic !== name) squares.push(null);
        squares.push({ topic: name, placement, role: placement.roles[i] });
        lanes.set(broker, squares);
      });
    }
  }
  return Array.from(lanes, ([broker, squares]) => ({ broker, squares })).sort((a, b) => a.broker - b.broker);
}

/** @extends {Widget<MappedTopic[]>} */
export class ReplicaMap extends Widget {
  /** @type {Lane[]} */
  lanes = [];
  pitch = pitches[0];
  columns = 1;
  paintedWidth = 0;
  /** @type {{lane: number, square: number} | undefined} */
  cursor;
  field = h('div', { class: 'lanes', tabindex: 0, role: 'application', 'aria-label': 'Replica map. Arrow keys move, and Enter opens the topic.' });
  caption = h('p', { class: 'caption', 'aria-live': 'polite' });
  resizes = new ResizeObserver(() => this.clientWidth === this.paintedWidth || this.paint());
  scheme = matchMedia('(prefers-color-scheme: dark)');

  connectedCallback() {
    this.replaceChildren(h('div', { class: 'key' }, this.caption, legend()), this.field);
    this.field.onpointermove = (event) => this.point(event);
    this.field.onclick = (event) => this.point(event) && this.open();
    this.field.onkeydown = (event) => this.press(event);
    this.field.onfocus = () => this.moveTo(this.cursor ?? { lane: 0, square: 0 });
    this.field.onblur = this.field.onpointerleave = () => this.moveTo(undefined);
    this.resizes.observe(this.field);
    this.scheme.onchange = () => this.paint();
    super.connectedCallback();
  }

  disconnectedCallback() {
    this.resizes.disconnect();
    this.scheme.onchange = null;
  }

  /** @param {MappedTopic[]} topics */
  draw(topics) {
    this.lanes = lanesOf(topics);
    patch(this.field, this.lanes.map(({ broker, squares }) => h('div', { class: 'lane' },
      h('div', {}, h('strong', {}, `Broker ${broker}`), muted(plural(squares.filter(Boolean).length, 'replica'))),
      h('div', { class: 'squares' }, h('canvas', {}), h('i', { hidden: true })))));
    this.paint();
  }

  paint() {
    const width = this.querySelector('.squares')?.clientWidth;
    if (!width) return;
    this.paintedWidth = this.clientWidth;
    const most = Math.max(...this.lanes.map((lane) => lane.squares.length));
    this.pitch = pitches.find((pitch) => Math.ceil(most / Math.floor(width / pitch)) * pitch <= laneHeight) ?? Math.min(...pitches);
    this.columns = Math.floor(width / this.pitch);
    this.querySelectorAll('canvas').forEach((canvas, i) => this.paintLane(canvas, this.lanes[i].squares));
    this.moveTo(this.cursor);
  }

  /** @param {HTMLCanvasElement} canvas @param {Lane['squares']} squares */
  paintLane(canvas, squares) {
    const { pitch, columns } = this;
    const side = this.side();
    const rounding = Math.floor(side / 7);
    canvas.width = columns * pitch * devicePixelRatio;
    canvas.height = Math.ceil(squares.length / columns) * pitch * devicePixelRatio;
    canvas.style.width = `${columns * pitch}px`;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    pen.scale(devicePixelRatio, devicePixelRatio);
    for (const role of Object.keys(roles)) {
      // The legend has the colours of the theme in force.
      pen.fillStyle = getComputedStyle(/** @type {Element} */ (this.querySelector(`.legend .role-${role}`))).backgroundColor;
      squares.forEach((square, i) => {
        if (square?.role !== role) return;
        const [x, y] = this.cornerOf(i);
        if (rounding) {
          pen.beginPath();
          pen.roundRect(x, y, side, side, rounding);
          pen.fill();
        } else {
          pen.fillRect(x, y, side, side); // Faster, for when squares are many and small.
        }
        // Trouble has a shape too, for those who cannot tell its colour.
        if (role === 'X') pen.clearRect(x + side / 3, y + side / 3, side / 3, side / 3);
        if (role === 'B') pen.clearRect(x, y + side * 0.4, side, side / 5);
      });
    }
  }

  side = () => this.pitch - Math.ceil(this.pitch / 8);

  /** @param {number} square */
  cornerOf = (square) => [(square % this.columns) * this.pitch, Math.floor(square / this.columns) * this.pitch];

  chosen = () => this.cursor && this.lanes[this.cursor.lane]?.squares[this.cursor.square];

  /** Marks a partition on every broker that holds it. @param {ReplicaMap['cursor']} cursor */
  moveTo(cursor) {
    this.cursor = cursor;
    const chosen = this.chosen();
    this.querySelectorAll('.squares i').forEach((element, lane) => {
      const mark = /** @type {HTMLElement} */ (element);
      const at = chosen ? this.lanes[lane].squares.findIndex((square) => square?.placement === chosen.placement) : -1;
      const [x, y] = this.cornerOf(at);
      mark.hidden = at < 0;
      mark.classList.toggle('own', lane === cursor?.lane);
      Object.assign(mark.style, { left: `${x}px`, top: `${y}px`, width: `${this.side()}px`, height: `${this.side()}px` });
    });
    patch(this.caption, chosen
      ? [h('strong', {}, `${chosen.topic}-${chosen.placement.id}`), ' on ', replicaChips(chosen.placement)]
      : muted('A square for each replica, topic by topic. Point at one, or use the arrow keys.'));
  }

  /** @param {MouseEvent} event */
  point(event) {
    const lane = [...this.querySelectorAll('canvas')].indexOf(/** @type {HTMLCanvasElement} */ (event.target));
    this.moveTo({ lane, square: Math.floor(event.offsetY / this.pitch) * this.columns + Math.floor(event.offsetX / this.pitch) });
    return this.chosen();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.columns, ArrowDown: this.columns }[event.key];
    if (event.key === 'Enter') this.open();
    if (!step || event.altKey) return;
    event.preventDefault();
    let { lane, square } = this.cursor && this.chosen() ? this.cursor : { lane: 0, square: -step };
    square += step;
    const beyond = square < 0 || square >= this.lanes[lane].squares.length;
    if (beyond && !this.lanes[lane + Math.sign(step)]) return;
    if (beyond) {
      lane += Math.sign(step);
      square = event.key === 'ArrowRight' ? 0 : event.key === 'ArrowLeft' ? Infinity : (square + this.columns) % this.columns;
    }
    const { squares } = this.lanes[lane];
    square = Math.min(square, squares.length - 1);
    this.moveTo({ lane, square: squares[square] ? square : square + Math.sign(step) });
    this.querySelector('.own')?.scrollIntoView({ block: 'nearest' });
  }

  open() {
    const chosen = this.chosen();
    if (chosen) location.hash = href('topic', { name: chosen.topic });
  }
}
customElements.define('replica-map', ReplicaMap);
