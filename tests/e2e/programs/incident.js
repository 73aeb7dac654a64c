// A service that leaks timers and stalls once in the timers phase. Usage: incident.js MS [exit]
// Its last line has the stall's length by its own clock, and how much of that it had no CPU.
'use strict';
const fs = require('node:fs');

const now = () => Number(process.hrtime.bigint());
const cpuWait = () => Number(fs.readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ')[1]);

function work(ms) {
  const [start, waited] = [now(), cpuWait()];
  while (now() - start - (cpuWait() - waited) < ms * 1e6) {
    for (const until = now() + 5e5; now() < until; );
  }
  return { ns: now() - start, cpuWait: cpuWait() - waited };
}

const [stall] = Object.values({
  '</script><img src=x onerror=alert(1)>&"|`'() {
    return work(Number(process.argv[2]));
  },
});

let ticks = 0;
let truth;
const ticker = setInterval(function tick() {
  setTimeout(function leaked() {}, 1e7);
  fs.stat('/', () => setImmediate(work, 1));
  if (++ticks === 30) truth = stall();
  if (ticks < 100) return;
  clearInterval(ticker);
  fs.writeSync(1, `${JSON.stringify({ ...truth, leaked: ticks })}\n`);
  if (process.argv[3] === 'exit') process.exit(0);
}, 10);
