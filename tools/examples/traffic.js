// Sends api.js a hundred requests a second on loopback, and every 3 s a name that stalls it.
'use strict';
const http = require('node:http');

const USUAL = ['/orders', '/login?password=secret', '/profile?name=some+name'];
const AWKWARD = `/profile?name=${'a'.repeat(25)}!`;

// Returns a function that stops the traffic and the server.
exports.start = (server) => {
  function sendRequest(path) {
    http.get({ host: '127.0.0.1', port: server.address().port, path }, (answer) => answer.resume());
  }

  let sent = 0;
  server.listen(0, '127.0.0.1');
  const timers = [
    setInterval(() => sendRequest(USUAL[sent++ % USUAL.length]), 10),
    setInterval(sendRequest, 3000, AWKWARD),
  ];
  return () => {
    timers.forEach(clearInterval);
    server.close();
  };
};
