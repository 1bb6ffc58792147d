'use strict';

// The ops are lists of cells. A cell is text, null, or a number with its text.
const {headings, ops} = JSON.parse(document.getElementById('ops').textContent);
const [NAME, SHAPE, DEVICE, BOUND, SHARE] = [0, 1, 2, 3, 4];
const ROWS_AT_ONCE = 100;
const MOST_ZOOM = 32;

const byId = (id) => document.getElementById(id);
const chart = byId('chart');
const svg = chart.querySelector('svg');
const body = byId('table').tBodies[0];
const marks = new Map([...svg.querySelectorAll('[data-op]')].map((mark) => [Number(mark.dataset.op), mark]));
const pins = [...svg.querySelectorAll('.pin')];
const circles = [...svg.querySelectorAll('.plot circle')].map((circle) => [circle, circle.r.baseVal.value]);
const frame = byId('frame').getBBox();
const columns = [...headings.keys()].filter((column) => ops.some((op) => op[column] && (column !== DEVICE || op[column] !== ops[0][column])));
const textOf = (cell) => (Array.isArray(cell) ? cell[1] : cell || '');

const view = {zoom: 1, x: 0, y: 0};
const order = {column: SHARE, descending: true};
let matches = [];
let passes = [];
let chosen = null;

// Zooming

function placePins() {
  for (const pin of pins) {
    const {moves, leastZoom = 1, of} = pin.dataset;
    const shift = (axis) => (moves.includes(axis) ? Number(pin.dataset[axis]) * (view.zoom - 1) + view[axis] : 0);
    const isOut = (axis, size) => {
      const at = Number(pin.dataset[axis]) + shift(axis);
      return moves.includes(axis) && (at < frame[axis] - 1 || at > frame[axis] + size + 1);
    };
    const isHidden = view.zoom < leastZoom || isOut('x', frame.width) || isOut('y', frame.height) || passes[of] === false;
    pin.setAttribute('transform', `translate(${shift('x')} ${shift('y')})`);
    pin.setAttribute('display', isHidden ? 'none' : 'inline');
  }
}

function move(dx, dy) {
  const within = (shift, start, size) => Math.min(Math.max(shift, (start + size) * (1 - view.zoom)), start * (1 - view.zoom));
  view.x = within(view.x + dx, frame.x, frame.width);
  view.y = within(view.y + dy, frame.y, frame.height);
  svg.querySelector('.plot').setAttribute('transform', `translate(${view.x} ${view.y}) scale(${view.zoom})`);
  placePins();
}

function zoomBy(factor, centre = {x: frame.x + frame.width / 2, y: frame.y + frame.height / 2}) {
  const zoom = Math.min(Math.max(view.zoom * factor, 1), MOST_ZOOM);
  const change = 1 - zoom / view.zoom;
  view.zoom = zoom;
  for (const [circle, radius] of circles) circle.r.baseVal.value = radius / zoom;
  move((centre.x - view.x) * change, (centre.y - view.y) * change);
}

const inChart = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());

// Choosing an op, in the chart or in the table

const rowOf = (op) => body.querySelector(`[data-op="${op}"]`);

function showTip(op) {
  const tip = byId('tip');
  tip.hidden = !marks.has(op);
  if (tip.hidden) return;
  const facts = columns.filter((column) => column > SHAPE && ops[op][column]).map((column) => `${headings[column]}: ${textOf(ops[op][column])}`);
  tip.textContent = [ops[op][NAME].slice(0, 300), ops[op][SHAPE], ...facts].filter(Boolean).join('\n');
  const mark = marks.get(op).lastElementChild.getBoundingClientRect();
  const area = chart.getBoundingClientRect();
  const isLeft = mark.left - area.left < area.width / 2;
  const left = isLeft ? mark.right - area.left + 8 : mark.left - area.left - 8 - tip.offsetWidth;
  tip.style.left = `${Math.max(Math.min(left, area.width - tip.offsetWidth), 0)}px`;
  tip.style.top = `${Math.max(Math.min(mark.top - area.top, area.height - tip.offsetHeight), 0)}px`;
}

function choose(op) {
  for (const [each, isChosen] of [[chosen, false], [op, true]]) {
    for (const element of [marks.get(each), rowOf(each)]) {
      if (element) element.classList.toggle('chosen', isChosen);
    }
  }
  chosen = op;
  showTip(op);
}

function opAt(event) {
  const element = event.target.closest('[data-op]');
  return element ? Number(element.dataset.op) : null;
}

function focusRow(op) {
  if (!rowOf(op)) showRows(Math.max(matches.indexOf(op) - ROWS_AT_ONCE / 2, 0));
  for (const row of body.querySelectorAll('[tabindex="0"]')) row.tabIndex = -1;
  rowOf(op).tabIndex = 0;
  rowOf(op).focus();
  choose(op);
}

// The table, which holds a page of the matching ops at a time

let firstShown = 0;

function showRows(first, count = ROWS_AT_ONCE) {
  firstShown = first;
  body.replaceChildren();
  for (const op of matches.slice(first, first + count)) {
    const row = body.insertRow();
    row.dataset.op = op;
    row.tabIndex = body.rows.length === 1 ? 0 : -1;
    for (const column of columns) {
      Object.assign(row.insertCell(), {textContent: textOf(ops[op][column]), className: column >= SHARE ? 'number' : ''});
    }
  }
  const last = first + body.rows.length;
  byId('shown').textContent = `${last > 0 ? `${first + 1} to ${last}` : 'None'} of ${matches.length} matching ops, of ${ops.length}.`;
  byId('more').hidden = last === matches.length;
}

function compare(a, b) {
  const [left, right] = [ops[a][order.column], ops[b][order.column]];
  if (!left || !right) return Boolean(right) - Boolean(left);  // what is unknown comes last
  const difference = Array.isArray(left) ? left[0] - right[0] : (left > right) - (left < right);
  return order.descending ? -difference : difference;
}

function sortBy(column, descending) {
  Object.assign(order, {column, descending});
  [...byId('table').tHead.rows[0].cells].forEach((cell, i) => {
    cell.setAttribute('aria-sort', columns[i] !== column ? 'none' : descending ? 'descending' : 'ascending');
  });
  matches.sort(compare);
  showRows(0);
}

function filter() {
  const [words, bound, device] = ['find', 'bound', 'device'].map((id) => byId(id).value);
  passes = ops.map((op) => `${op[NAME]} ${op[SHAPE]}`.toLowerCase().includes(words.toLowerCase()) && [op[BOUND], ''].includes(bound) && [op[DEVICE], ''].includes(device));
  matches = [...ops.keys()].filter((op) => passes[op]);
  for (const [op, mark] of marks) mark.style.display = passes[op] ? '' : 'none';
  choose(null);
  placePins();
  sortBy(order.column, order.descending);
}

// Setting up

for (const column of columns) {
  const cell = Object.assign(document.createElement('th'), {className: column >= SHARE ? 'number' : ''});
  const button = Object.assign(document.createElement('button'), {textContent: headings[column]});
  button.addEventListener('click', () => sortBy(column, order.column === column ? !order.descending : column >= SHARE));
  byId('table').tHead.rows[0].appendChild(cell).append(button);
}
for (const [id, column] of [['bound', BOUND], ['device', DEVICE]]) {
  const values = new Set(ops.map((op) => op[column]));
  for (const value of values) byId(id).add(new Option(value));
  byId(id).parentElement.hidden = values.size < 2;
}
byId('list').hidden = byId('filters').hidden = ops.length === 0;
byId('filters').addEventListener('input', filter);
byId('more').addEventListener('click', () => showRows(firstShown, body.rows.length + ROWS_AT_ONCE));

const chartKeys = {
  '+': () => zoomBy(2),
  '=': () => zoomBy(2),
  '-': () => zoomBy(0.5),
  '0': () => zoomBy(0),
  'ArrowLeft': () => move(60, 0),
  'ArrowRight': () => move(-60, 0),
  'ArrowUp': () => move(0, 60),
  'ArrowDown': () => move(0, -60),
};
for (const [id, key] of [['zoom-in', '+'], ['zoom-out', '-'], ['zoom-reset', '0']]) byId(id).addEventListener('click', chartKeys[key]);
chart.addEventListener('keydown', (event) => {
  if (!(event.key in chartKeys) || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  chartKeys[event.key]();
});
chart.addEventListener('wheel', (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomBy(event.deltaY < 0 ? 1.25 : 0.8, inChart(event));
}, {passive: false});
chart.addEventListener('pointermove', (event) => {
  const scale = svg.getScreenCTM().a;
  if (event.buttons === 1) move(event.movementX / scale, event.movementY / scale);
});
chart.addEventListener('click', (event) => opAt(event) !== null && focusRow(opAt(event)));
for (const area of [chart, body]) {
  area.addEventListener('pointerover', (event) => choose(opAt(event)));
  area.addEventListener('pointerleave', () => choose(null));
}
body.addEventListener('focusin', (event) => choose(opAt(event)));
body.addEventListener('keydown', (event) => {
  const next = matches[matches.indexOf(opAt(event)) + {ArrowDown: 1, ArrowUp: -1}[event.key]];
  if (next === undefined) return;
  event.preventDefault();
  focusRow(next);
});
filter();
