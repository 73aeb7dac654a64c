// node crowd.js LOOPS PERIOD_MS: that many loops, each with a timer. SIGUSR2 makes one stall.
'use strict';
const { once } = require('node:events');
const { Worker, isMainThread } = require('node:worker_threads');

const [loops, period] = process.argv.slice(2).map(Number);

setInterval(() => {}, period);
if (isMainThread) {
  const workers = Array.from({ length: loops - 1 }, () => new Worker(__filename, { argv: [1, period] }));
  Promise.all(workers.map((worker) => once(worker, 'online'))).then(() => console.log('ready'));
  process.on('SIGUSR2', function stall() {
    for (const end = Date.now() + 70; Date.now() < end;);
  });
}
