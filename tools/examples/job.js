// A job that does its work and then does not exit.
'use strict';
const http = require('node:http');

const sessions = new Map([['first', Date.now()]]);

setInterval(function sweepExpiredSessions() {
  for (const [id, expiry] of sessions) if (expiry < Date.now()) sessions.delete(id);
}, 7000);

http
  .createServer(function serveMetrics(request, response) {
    response.end(`sessions ${sessions.size}\n`);
  })
  .listen(0, '127.0.0.1');
