// @ts-check
// Logging in, on a secured cluster, as one of its own users.

import { get, keepSession, post } from '../api.js';
import { h, patch } from '../dom.js';
import { empty, labelled } from '../parts.js';

/** @param {() => void} loggedIn */
export async function login(loggedIn) {
  /** @type {{password: boolean, token: boolean, advice: string}} */
  const ways = await get('login');
  if (!ways.password && !ways.token) return empty('You are not logged in', ways.advice);
  const error = h('p', { class: 'error', role: 'alert' });
  const form = h('form', { class: 'card login' },
    h('h1', {}, 'Log in'),
    h('p', { class: 'muted' }, 'Use an account of this Kafka cluster. You will see what its ACLs allow you.'),
    ways.password && [
      labelled('User', h('input', { name: 'user', autocomplete: 'username', autocapitalize: 'none' })),
      labelled('Password', h('input', { name: 'password', type: 'password', autocomplete: 'current-password' })),
    ],
    ways.token && labelled(ways.password ? 'Or a bearer token' : 'Bearer token', h('input', { name: 'token', type: 'password', autocomplete: 'off' })),
    error, h('button', { class: 'primary' }, 'Log in'));
  form.onsubmit = (event) => {
    event.preventDefault();
    post('login', /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form))))
      .then((answer) => keepSession(answer.session))
      .then(loggedIn, (/** @type {Error} */ reason) => patch(error, reason.message));
  };
  return form;
}
