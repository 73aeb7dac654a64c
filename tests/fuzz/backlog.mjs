// A module, and so named by URL, that is stuck with immediates and odd timers behind it.
import { writeSync } from 'node:fs';

setInterval(() => {}, 2 ** 31 - 1);
setTimeout(function inexact() {}, 3600000.5);
setImmediate(function stuck() {
  setImmediate(function next() {});
  writeSync(1, 'ready\n');
  for (;;);
});
setImmediate(function behind() {}).unref();
