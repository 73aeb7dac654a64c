// node service.js PROCESSES: each has many timers, varied stacks, and a stall now and then.
'use strict';
const { fork } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');

const TIMERS = 500;
const FUNCTIONS = 200;
const DEPTH = 12;

function compute(ms) {
  for (const end = performance.now() + ms; performance.now() < end;);
}

const steps = Array.from({ length: FUNCTIONS }, (_, i) =>
  new Function(`return function step${i}(next) { next(); }`)());

function descend(route, depth, work) {
  if (depth === 0) work();
  else steps[(route * depth + depth) % FUNCTIONS](() => descend(route, depth - 1, work));
}

const handle = (work) => descend(Math.floor(Math.random() * FUNCTIONS), DEPTH, work);
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

for (let i = 0; i < TIMERS; i++) setTimeout(() => {}, 1e8 + i);
setInterval(() => fs.stat(__filename, () => handle(() => compute(Math.random()))), 100);
setInterval(() => handle(() => block(60)), 1900 + 200 * Math.random());

if (process.send) {
  process.send('ready');
} else {
  const children = Array.from({ length: Number(process.argv[2]) - 1 }, () => fork(__filename));
  Promise.all(children.map((child) => once(child, 'message'))).then(() => console.log('ready'));
}
