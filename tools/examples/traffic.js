// Sends api.js a hundred requests a second on loopback, and every 3 s a name that stalls it.
'use strict';
const http = require('node:http');

const USUAL = ['/orders', '/login?password=secret', '/profile?name=some+name'];
const AWKWARD = `/profile?name=${'a'.repeat(25)}!`;

exports.start = (server) => {
  function sendRequest(path) {
    const target = { host: '127.0.0.1', port: server.address().port, path };
    http.get(target, (answer) => answer.resume()).on('error', console.error);
  }

  let sent = 0;
  server.listen(0, '127.0.0.1');
  setInterval(() => sendRequest(USUAL[sent++ % USUAL.length]), 10);
  setInterval(sendRequest, 3000, AWKWARD);
};
