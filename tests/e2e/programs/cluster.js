// Two cluster workers, each of which blocks once and prints its pid and for how long.
'use strict';
const cluster = require('node:cluster');

if (cluster.isPrimary) {
  for (const ms of [400, 500]) cluster.fork({ BLOCK_MS: ms });
} else {
  performance.now(); // loads it, which takes milliseconds
  const server = require('node:net').createServer().listen(0, '127.0.0.1', () => {
    setTimeout(() => {
      const start = performance.now();
      while (performance.now() < start + Number(process.env.BLOCK_MS));
      const ns = (performance.now() - start) * 1e6;
      setImmediate(() => {
        console.log(JSON.stringify({ pid: process.pid, ns }));
        server.close();
        cluster.worker.disconnect();
      });
    }, 200);
  });
}
