// @ts-check
// Chooses the view by the address, and polls at the pace that the broker sets.
// A hidden tab asks for nothing.

import { Refusal, get, here, hereWith, href, keepSession, post, session } from './api.js';
import { find, h, patch } from './dom.js';
import { clock } from './format.js';
import { empty, failure } from './parts.js';
import { healthBanner, lostBanner } from './status.js';
import { group, groups } from './views/groups.js';
import { login } from './views/login.js';
import { overview } from './views/overview.js';
import { reassignments } from './views/reassignments.js';
import { records } from './views/records.js';
import { topic, topics } from './views/topics.js';
import { znodes } from './views/znodes.js';

/**
 * @typedef {object} View
 * @property {string} tab
 * @property {(params: Record<string, string>) => Promise<import('./dom.js').Content>} render
 * @property {boolean} [still] It is drawn when asked for, and not at each poll.
 */

/** @type {Map<string, View>} */
const views = new Map([
  ['', { tab: 'Overview', render: overview }],
  ['topics', { tab: 'Topics', render: topics }],
  ['groups', { tab: 'Groups', render: groups }],
  ['reassignments', { tab: 'Reassignments', render: reassignments }],
  ['records', { tab: 'Records', render: records, still: true }],
  ['znodes', { tab: 'Znodes', render: znodes }],
  ['topic', { tab: 'Topics', render: topic }],
  ['group', { tab: 'Groups', render: group }],
]);
const tabs = [...views].slice(0, 6);
/** @type {View} */
const nowhere = { tab: '', render: async () => empty('There is no such page', h('a', { href: href('') }, 'Go to the overview')) };

const main = find('main');
const typingPause = 150;
let pace = 2000;
let lastHeard = '';
/** What main holds: a view, and the name of the thing in it. */
let showing = '';
/** Counts refreshes, so that a late answer does not replace a newer one. */
let turn = 0;
let timer = 0;

/** @param {string} what @param {import('./dom.js').Content} content */
function show(what, content) {
  const fresh = what !== showing;
  if (fresh) main.replaceChildren();
  patch(main, content);
  if (fresh && showing) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  showing = what;
}

/** @param {import('./status.js').Status | undefined} status Undefined until one has logged in. */
function showFrame(status) {
  patch(find('#status'), status && healthBanner(status));
  patch(find('#origin'), status && `Cluster ${status.clusterId}, as broker ${status.self} sees it`);
  patch(find('#user'), status?.user);
  find('#logout').hidden = !status?.user || !session();
  find('header nav').hidden = find('.keys').hidden = !status;
}

/** @param {boolean} asked Whether the viewer did something, or only time has passed. */
async function refresh(asked) {
  clearTimeout(timer);
  const mine = ++turn;
  const { view: name, params } = here();
  const view = views.get(name) ?? nowhere;
  const what = `${name}/${params.name ?? ''}`;
  document.title = [params.name, view.tab, 'Klamm'].filter(Boolean).join(' · ');
  patch(find('header nav'), tabs.map(([to, { tab }]) => h('a', { href: href(to), 'aria-current': tab === view.tab && 'page' }, tab)));
  main.ariaBusy = String(asked);
  const redraw = asked || !view.still || what !== showing;
  const [status, content] = await Promise.allSettled([get('status'), redraw ? view.render(params) : undefined]);
  if (mine !== turn) return;
  main.ariaBusy = 'false';
  if (status.status === 'rejected' && status.reason instanceof Refusal && status.reason.status === 401) {
    showFrame(undefined);
    show('login', await login(() => refresh(true)).catch(failure));
    main.querySelector('input')?.focus();
    return;
  }
  if (status.status === 'fulfilled') {
    pace = status.value.paceMillis;
    lastHeard = clock(Date.now());
    showFrame(status.value);
  } else if (status.reason instanceof Refusal && status.reason.status < 500) {
    showFrame(undefined); // The view has been refused too, and says why.
  } else {
    patch(find('#status'), lostBanner(lastHeard));
  }
  if (content.status === 'fulfilled') {
    if (redraw) show(what, content.value);
  } else if (content.reason instanceof Refusal || what !== showing) {
    show(`${what} failed`, failure(content.reason));
  }
  timer = setTimeout(() => document.hidden || refresh(false), pace);
}

/** @param {string | null} theme */
function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
}

find('#theme').onclick = () => {
  const dark = (document.documentElement.dataset.theme ?? (matchMedia('(prefers-color-scheme: dark)').matches && 'dark')) === 'dark';
  localStorage.setItem('theme', dark ? 'light' : 'dark');
  setTheme(localStorage.getItem('theme'));
  refresh(false);
};
find('#skip').onclick = () => main.focus();
find('#logout').onclick = () => post('logout').finally(() => {
  keepSession('');
  refresh(true);
});

main.addEventListener('input', ({ target }) => {
  if (!(target instanceof HTMLInputElement) || target.id !== 'filter') return;
  history.replaceState(null, '', hereWith({ q: target.value, page: null }));
  turn++;
  clearTimeout(timer);
  timer = setTimeout(() => refresh(true), typingPause);
});

addEventListener('keydown', (event) => {
  const tab = event.altKey && event.code.startsWith('Digit') && tabs[Number(event.code.slice(-1)) - 1];
  const search = /** @type {HTMLElement | null} */ (main.querySelector('input[type=search]'));
  if (event.target instanceof HTMLInputElement && event.altKey && !/^\d$/.test(event.key)) return; // Option types a sign on a Mac.
  if (tab && !event.ctrlKey) location.hash = href(tab[0]);
  else if (event.key === '/' && search && !(event.target instanceof HTMLInputElement)) search.focus();
  else return;
  event.preventDefault();
});
addEventListener('hashchange', () => {
  const filter = main.querySelector('#filter');
  if (filter instanceof HTMLInputElement) filter.value = here().params.q ?? '';
  refresh(true);
});
document.addEventListener('visibilitychange', () => document.hidden || showing === 'login' || refresh(false));

setTheme(localStorage.getItem('theme'));
refresh(true);
