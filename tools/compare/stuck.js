// A process that does not exit, for the given reason. Usage: stuck.js REASON
// It needs a FIFO named "fifo" in its directory.
'use strict';
const { execSync, spawn } = require('node:child_process');
const fs = require('node:fs');
const net = require('node:net');
const { Worker } = require('node:worker_threads');

function poll(task) {
  setInterval(() => task(), 7000);
}

function findFreeSlot(slots) {
  let slot = 0;
  while (slots[slot]) slot = (slot + 1) % slots.length;
}

function validateName(name) {
  return /^([a-z]+ ?)+$/.test(name);
}

function runMigration() {
  execSync('sleep 600');
}

const reasons = {
  timer() {
    setInterval(function sweep() {}, 7000);
  },
  wrappedTimer() {
    poll(function checkHealth() {});
  },
  server() {
    net.createServer(function greet() {}).listen(0, '127.0.0.1');
  },
  orphanPipe() {
    spawn('sh', ['-c', 'sleep 600 &']).stdout.on('data', function collect() {});
  },
  poolJob() {
    fs.readFile('fifo', function parse() {});
  },
  worker() {
    new Worker('setInterval(function inWorker() {}, 7000)', { eval: true });
  },
  endlessLoop() {
    setImmediate(findFreeSlot, [1, 1, 1]);
  },
  regex() {
    setImmediate(validateName, `${'a'.repeat(60)}!`);
  },
  execSync() {
    setImmediate(runMigration);
  },
};

reasons[process.argv[2]]();
console.log('ready');
