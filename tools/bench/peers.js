// Preload this to switch Node's own tools on and off by signal. Each switch prints a line.
'use strict';
const { Session } = require('node:inspector');
const { monitorEventLoopDelay } = require('node:perf_hooks');

function toggleOn(signal, start, stop) {
  let isOn = false;
  process.on(signal, () => {
    isOn = !isOn;
    (isOn ? start : stop)();
    console.log('switched');
  });
}

// The profiler behind --cpu-prof, at the same rate.
const session = new Session();
session.connect();
toggleOn('SIGUSR2', () => {
  session.post('Profiler.enable');
  session.post('Profiler.start');
}, () => {
  session.post('Profiler.stop');
  session.post('Profiler.disable');
});

const monitor = monitorEventLoopDelay();
toggleOn('SIGWINCH', () => monitor.enable(), () => monitor.disable());
