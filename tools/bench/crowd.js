// node crowd.js LOOPS PERIOD_MS: that many loops, each with a timer. SIGUSR2 makes one stall.
'use strict';
const { Worker, isMainThread } = require('node:worker_threads');

const [loops, period] = process.argv.slice(2).map(Number);

setInterval(() => {}, period);
if (isMainThread) {
  for (let i = 1; i < loops; i++) new Worker(__filename, { argv: [1, period] });
  process.on('SIGUSR2', function stall() {
    for (const end = Date.now() + 70; Date.now() < end;);
  });
}
