// A loop that is late in the given way. Usage: late.js idle|block|freeze|starved
// Each line of input is the time at which it was sent, or "end", which is answered in JSON.
'use strict';
const { monitorEventLoopDelay } = require('node:perf_hooks');

const way = process.argv[2];
const now = () => Number(process.hrtime.bigint());
const monitor = monitorEventLoopDelay();
const waits = [];

function compute(ms) {
  for (const until = Date.now() + ms; Date.now() < until; );
}

function begin() {
  monitor.enable();
  if (way === 'block') setTimeout(() => compute(2000), 1000);
  if (way === 'freeze') setTimeout(() => compute(Infinity), 1000);
}

function end() {
  waits.sort((a, b) => a - b);
  const events = { p99: waits[Math.floor(waits.length * 0.99)], max: waits.at(-1) };
  const delay = { p99: monitor.percentile(99), max: monitor.max };
  console.log(JSON.stringify({ events, monitorEventLoopDelay: delay }));
}

process.stdin.on('data', () => way === 'starved' && setImmediate(compute, 2));
require('node:readline')
  .createInterface({ input: process.stdin })
  .on('line', (line) => {
    if (line === 'end') return end();
    if (waits.push(now() - Number(line)) === 1) begin();
  });
console.log('ready');
