// Never returns from the scenario that is named by its argument.
'use strict';
const cp = require('node:child_process');
const crypto = require('node:crypto');
const fs = require('node:fs');

const cell = new Int32Array(new SharedArrayBuffer(4));
const ready = () => fs.writeSync(1, 'ready\n');
let sleeping = false;

function leaf(n) {
  if (sleeping) Atomics.wait(cell, 0, 0); // line: leaf
  return n + 1;
}
function middle(n) {
  const doubled = n * 2;
  return leaf(doubled) | 0; // line: middle
}
function outer(n) {
  let total = 0;
  total += middle(n); // line: outer
  return total;
}
function matchName(name) {
  return /^([a-z]+ ?)+$/.test(name); // line: matchName
}
function churn(n) {
  let x = n;
  for (let i = 0; i < 100; i++) x = (x * 31 + i) | 0; // line: churn
  return x;
}

const scenarios = {
  cold() {
    sleeping = true;
    ready();
    outer(1);
  },
  hot() {
    // It takes --allow-natives-syntax. The waits return at once, and show the compiler the calls.
    const prepare = new Function('f', '%PrepareFunctionForOptimization(f)');
    const optimize = new Function('f', '%OptimizeFunctionOnNextCall(f)');
    cell[0] = 1;
    sleeping = true;
    [leaf, middle, outer].forEach(prepare);
    for (let i = 0; i < 100; i++) outer(i);
    optimize(outer);
    outer(0);
    cell[0] = 0;
    ready();
    outer(1);
  },
  inlined() {
    ready();
    for (let x = 0; ; ) x = churn(x); // line: inlined
  },
  regexp() {
    for (let i = 0; i < 5; i++) matchName('warm up');
    ready();
    matchName('q'.repeat(60) + '?');
  },
  firstRegexp() {
    ready();
    matchName('q'.repeat(60) + '?');
  },
  json() {
    const text = JSON.stringify(Array.from({ length: 20000 }, (_, id) => ({ id, name: `n${id}` })));
    ready();
    for (;;) JSON.parse(text); // line: json
  },
  pbkdf2() {
    ready();
    crypto.pbkdf2Sync('key', 'salt', 2 ** 31 - 1, 64, 'sha512'); // line: pbkdf2
  },
  spawn() {
    ready();
    cp.execFileSync('sleep', ['600']); // line: spawn
  },
};
setTimeout(function start() {
  scenarios[process.argv[2]]();
});
