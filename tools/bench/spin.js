// Spins on setImmediate, and prints the mean nanoseconds per iteration of each batch.
'use strict';
const fs = require('node:fs');

const BATCH = 20000;
let left = BATCH;
let began = process.hrtime.bigint();

setImmediate(function turn() {
  setImmediate(turn);
  if (--left > 0) return;
  const now = process.hrtime.bigint();
  fs.writeSync(1, `${Number(now - began) / BATCH}\n`);
  left = BATCH;
  began = now;
});
