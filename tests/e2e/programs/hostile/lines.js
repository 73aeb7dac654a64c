// One string is the source of many scripts, so their tables of lines are far larger than the heap.
'use strict';
const vm = require('node:vm');

const source = `setInterval(function tick() {}, 3600000);${'\n'.repeat(16 << 20)}`;
for (let i = 0; i < 12; i++) vm.runInThisContext(source, { filename: `/${i}.js` });
setImmediate(console.log, 'ready');
