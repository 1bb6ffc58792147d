'use strict';

// Appended to a report by chart_test.cpp. It uses the page as a reader would, and writes down what it saw.
(() => {
  const seen = {};
  const one = (selector) => document.querySelector(selector);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const column = (i) => all('#table tbody tr').map((row) => row.cells[i].textContent);
  const isShown = (element) => element.getBoundingClientRect().width > 0;
  const press = (element, key) => element.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}));
  const enter = (selector, value) => {
    one(selector).value = value;
    one(selector).dispatchEvent(new Event('input', {bubbles: true}));
  };

  const labels = all('svg text').filter((text) => isShown(text) && !text.hasAttribute('transform'));
  const boxes = labels.map((text) => text.getBoundingClientRect());
  const overlap = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  seen.labels = labels.map((text) => text.textContent);
  seen.collisions = seen.labels.filter((_, i) => boxes.some((other, j) => j !== i && overlap(boxes[i], other)));
  seen.firstRows = column(0).slice(0, 3);
  seen.rows = column(0).length;
  seen.marks = all('.plot [data-op]').length;

  const mark = one('.plot [data-op="0"] circle:last-child');
  mark.dispatchEvent(new PointerEvent('pointerover', {bubbles: true}));
  seen.tip = isShown(one('#tip')) ? one('#tip').textContent : null;
  mark.dispatchEvent(new MouseEvent('click', {bubbles: true}));
  seen.clickedRow = document.activeElement.cells[0].textContent;

  const size = mark.getBoundingClientRect().width;
  const distance = () => mark.getBoundingClientRect().x - one('.plot [data-op="1"] circle:last-child').getBoundingClientRect().x;
  const before = distance();
  press(one('#chart'), '+');
  seen.zoom = distance() / before;
  seen.markGrowth = mark.getBoundingClientRect().width / size;
  press(one('#chart'), '0');

  const heading = all('#table th button').find((button) => button.textContent === 'op');
  heading.click();
  seen.ascending = column(0).slice(0, 3);
  heading.click();
  seen.descending = column(0).slice(0, 3);
  press(one('#table tbody tr'), 'ArrowDown');
  seen.rowAfterArrow = document.activeElement.cells[0].textContent;
  seen.chosenMarks = all('.plot .chosen').length;

  enter('#find', '中文');
  seen.found = column(0);
  seen.foundMarks = all('.plot [data-op]').filter(isShown).length;
  enter('#find', '');
  enter('#bound', 'compute');
  seen.computeBound = column(0);

  document.body.textContent = `SEEN ${encodeURIComponent(JSON.stringify(seen))} SEEN`;
})();
